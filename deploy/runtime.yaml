apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: inlay
spec:
  annotations:
    prometheus.kserve.io/port: "8080"
    prometheus.kserve.io/path: /metrics
  supportedModelFormats:
    - name: onnx
      version: "1"
      # A service names this runtime, so the namespace's other ONNX models keep theirs.
      autoSelect: false
  protocolVersions:
    - v2
  containers:
    - name: kserve-container
      # A placeholder for the image that you build from the Dockerfile.
      image: your-registry/inlay:your-tag
      args:
        - serve
        - /mnt/models
        - --name={{.Name}}
        - --http=:8080
        - --json
        # Together these are within the 30 s that Kubernetes gives a pod to stop.
        - --drain-delay=5s
        - --drain-timeout=20s
        # 1 GiB for all runs and again for all chats' caches, at up to 512 MiB each. With 256 MiB
        # of bodies, that leaves 1.75 GiB of the limit below for the models and the Go runtime.
        - --memory=1073741824
        - --memory-limit=536870912
      env:
        # Go does not read the container's limit, and would let garbage grow past it.
        - name: GOMEMLIMIT
          value: 3584MiB
      ports:
        - containerPort: 8080
          protocol: TCP
      resources:
        requests:
          cpu: "2"
          memory: 4Gi
        limits:
          cpu: "2"
          memory: 4Gi
      # The port opens only when the models are warm, which this allows five minutes.
      startupProbe:
        httpGet:
          path: /v2/health/ready
          port: 8080
        periodSeconds: 2
        failureThreshold: 150
      readinessProbe:
        httpGet:
          path: /v2/health/ready
          port: 8080
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 2
      livenessProbe:
        httpGet:
          path: /v2/health/live
          port: 8080
        periodSeconds: 10
        timeoutSeconds: 5
      securityContext:
        runAsNonRoot: true
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities:
          drop:
            - ALL
