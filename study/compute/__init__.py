"""Everything that knows Ray.

`locating` finds the cluster, `connection` joins it or starts a private Ray, and `reaper` cleans up after that.
`capacity` counts how many trials fit, and `placement` gives each its share of a GPU. `ray_tune` runs Ray Tune, whose
actors are the `worker`. `bag_transfer` brings arrays to the nodes that lack them.
"""
