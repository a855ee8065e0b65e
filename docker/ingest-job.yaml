# Eight pods fill one collection. Each takes its share of the files, and a restarted pod goes on where it stopped.
apiVersion: batch/v1
kind: Job
metadata:
  name: clipcut-ingest
spec:
  completionMode: Indexed
  completions: 8 # the N of --shard
  parallelism: 8
  backoffLimit: 16
  template:
    spec:
      restartPolicy: Never
      securityContext: { runAsNonRoot: true, runAsUser: 10001 }
      containers:
        - name: ingest
          image: clipcut:0.1.0 # built from docker/Dockerfile and pushed to your registry
          args: [ingest, /frames, --shard, "$(SHARD)/8"]
          env:
            - name: SHARD
              valueFrom:
                fieldRef: { fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']" }
            - name: OMP_NUM_THREADS
              valueFrom:
                resourceFieldRef: { resource: limits.cpu }
            - name: CLIPCUT_URI
              value: http://milvus:19530
            - name: CLIPCUT_TOKEN
              valueFrom:
                secretKeyRef: { name: milvus, key: token, optional: true }
          resources:
            limits: { cpu: "4", memory: 4Gi }
          volumeMounts:
            - { name: frames, mountPath: /frames, readOnly: true }
      volumes:
        - name: frames
          persistentVolumeClaim: { claimName: frames }
