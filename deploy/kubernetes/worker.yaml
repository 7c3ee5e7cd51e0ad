apiVersion: apps/v1
kind: Deployment
metadata: { name: worker }
spec:
  replicas: 2
  selector:
    matchLabels: { app: worker }
  template:
    metadata:
      labels: { app: worker }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set VLLM_PORT, which vLLM reads
      securityContext: { runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001 }
      containers:
        - name: worker
          image: memory-service:0.1.0
          args: [worker]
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
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { memory: 4Gi }
          volumeMounts:
            - { name: data, mountPath: /data }
      volumes:
        - { name: data, emptyDir: {} }
