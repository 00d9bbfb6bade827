"""What the commands print: the plan, progress and the leaderboard. `command` decides how they exit."""
