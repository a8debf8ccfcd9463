# Two replicas in front of Anthropic's API. First push the image, name it below, and make the keys:
#
#   kubectl create secret generic guard-gateway \
#     --from-literal=mask-key="$(openssl rand -hex 32)" --from-file=jwks.json
apiVersion: v1
kind: ConfigMap
metadata: { name: guard-gateway }
data:
  policy.yaml: |
    version: 1
    extends: [default]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: guard-gateway }
spec:
  replicas: 2
  selector:
    matchLabels: { app: guard-gateway }
  template:
    metadata:
      labels: { app: guard-gateway }
    spec:
      automountServiceAccountToken: false
      containers:
        - name: gateway
          image: guard-gateway
          args:
            - --upstream=https://api.anthropic.com
            - --policy=/policy/policy.yaml
            - --jwt-key=/keys/jwks.json
            - --jwt-audience=guard-gateway
          env:
            - name: GUARD_MASK_KEY
              valueFrom:
                secretKeyRef: { name: guard-gateway, key: mask-key }
          ports: [{ name: http, containerPort: 8484 }]
          readinessProbe:
            httpGet: { path: /healthz, port: http }
          resources:
            requests: { cpu: 250m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: policy, mountPath: /policy, readOnly: true }
            - { name: keys, mountPath: /keys, readOnly: true }
      volumes:
        - name: policy
          configMap: { name: guard-gateway }
        - name: keys
          secret:
            secretName: guard-gateway
            items: [{ key: jwks.json, path: jwks.json }]
---
apiVersion: v1
kind: Service
metadata: { name: guard-gateway }
spec:
  selector: { app: guard-gateway }
  ports: [{ name: http, port: 80, targetPort: http }]
