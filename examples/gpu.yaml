# A GPU for each map task: podreduce submit examples/embeddings.py --spec examples/gpu.yaml ...
# `--gpus 1 --memory 8Gi` does much the same.
# The plan pod gets none. Set `image` to a worker image that has CUDA and onnxruntime-gpu.
map:
  resources:
    limits: {nvidia.com/gpu: 1, memory: 8Gi}
pod:
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
