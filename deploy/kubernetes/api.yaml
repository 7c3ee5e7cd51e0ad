apiVersion: apps/v1
kind: Deployment
metadata: { name: api }
spec:
  replicas: 2
  selector:
    matchLabels: { app: api }
  template:
    metadata:
      labels: { app: api }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set VLLM_PORT, which vLLM reads
      securityContext: { runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001 }
      containers:
        - name: api
          image: memory-service:0.1.0
          args: [serve, --host, 0.0.0.0, --use-workers]
          envFrom: [{ configMapRef: { name: memory-service } }]
          env:
            - name: REDIS_PASSWORD
              valueFrom: { secretKeyRef: { name: memory-service, key: REDIS_PASSWORD } }
            - name: HF_TOKEN
              valueFrom: { secretKeyRef: { name: memory-service, key: HF_TOKEN } }
            - name: VLLM_API_KEY
              valueFrom: { secretKeyRef: { name: memory-service, key: VLLM_API_KEY } }
            - name: MEMORY_SERVICE_API_KEY
              valueFrom: { secretKeyRef: { name: memory-service, key: MEMORY_SERVICE_API_KEY } }
            - name: MEMORY_SERVICE_STORE
              value: redis://:$(REDIS_PASSWORD)@redis:6379
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          ports: [{ containerPort: 8000 }]
          startupProbe:
            httpGet: { path: /healthz, port: 8000 }
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: 8000 }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: 8000 }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "2", memory: 3Gi }
            limits: { memory: 12Gi } # a diagnostic loads the model's weights
          volumeMounts:
            - { name: data, mountPath: /data }
      volumes:
        - { name: data, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata: { name: api }
spec:
  type: ClusterIP
  selector: { app: api }
  ports: [{ port: 8000 }]
