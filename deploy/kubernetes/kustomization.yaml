# Create the namespace and its secret first; docs/deployment.md has the commands.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: memory-service
resources: [api.yaml, worker.yaml, vllm.yaml, redis.yaml]
configMapGenerator:
  - name: memory-service
    literals:
      - MEMORY_SERVICE_MODEL=google/gemma-3-4b-it
      - MEMORY_SERVICE_VLLM_URL=http://vllm:8001
