apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  # Clients use this as the model's name.
  name: digits
spec:
  predictor:
    minReplicas: 2
    maxReplicas: 8
    model:
      runtime: inlay
      modelFormat:
        name: onnx
        version: "1"
      protocolVersion: v2
      # A placeholder for an .onnx file, a model's folder or a Triton repository.
      storageUri: s3://your-bucket/digits
