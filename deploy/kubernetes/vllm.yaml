apiVersion: apps/v1
kind: Deployment
metadata: { name: vllm }
spec:
  replicas: 1
  strategy: { type: Recreate } # a new pod would wait for the GPU that the old one holds
  selector:
    matchLabels: { app: vllm }
  template:
    metadata:
      labels: { app: vllm }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set VLLM_PORT, which vLLM reads
      securityContext: { runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001 }
      containers:
        - name: vllm
          image: memory-service-vllm:0.1.0
          args: [vllm, --vllm-host, 0.0.0.0, --, --max-model-len, "16384"]
          envFrom: [{ configMapRef: { name: memory-service } }]
          env:
            - name: REDIS_PASSWORD
              valueFrom: { secretKeyRef: { name: memory-service, key: REDIS_PASSWORD } }
            - name: HF_TOKEN
              valueFrom: { secretKeyRef: { name: memory-service, key: HF_TOKEN } }
            - name: VLLM_API_KEY
              valueFrom: { secretKeyRef: { name: memory-service, key: VLLM_API_KEY } }
            - name: MEMORY_SERVICE_STORE
              value: redis://:$(REDIS_PASSWORD)@redis:6379
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          ports: [{ containerPort: 8001 }]
          startupProbe:
            httpGet: { path: /health, port: 8001 }
            failureThreshold: 120
          livenessProbe:
            httpGet: { path: /health, port: 8001 }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /health, port: 8001 }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "4", memory: 16Gi }
            limits: { memory: 24Gi, nvidia.com/gpu: "1" }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: shared-memory, mountPath: /dev/shm }
      volumes:
        - { name: data, emptyDir: {} }
        - { name: shared-memory, emptyDir: { medium: Memory, sizeLimit: 2Gi } }
---
apiVersion: v1
kind: Service
metadata: { name: vllm }
spec:
  type: ClusterIP
  selector: { app: vllm }
  ports: [{ port: 8001 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: vllm }
spec:
  podSelector:
    matchLabels: { app: vllm }
  ingress:
    - from:
        - podSelector:
            matchExpressions: [{ key: app, operator: In, values: [api, worker] }]
