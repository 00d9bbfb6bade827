# A study as a job on Kubernetes, with the KubeRay operator. Put in your image, which cluster/Dockerfile builds, and a
# volume claim that holds the study file and its data. Then: kubectl apply -f cluster/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: set-study
spec:
  entrypoint: python -m study.launch /work/study.yaml --out /work/runs/study
  backoffLimit: 3  # Each retry gets a new cluster, and resumes from the folder on the volume.
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}  # The launch itself runs here.
      template:
        spec:
          securityContext: {fsGroup: 1000}
          containers:
            - name: head
              image: &image registry.example.com/set-study:latest
              resources:
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: work, mountPath: /work}
          volumes:
            - name: work
              persistentVolumeClaim: {claimName: set-study}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                resources:
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
