# The proxy and the guard APIs.
apiVersion: v1
kind: Service
metadata:
  name: doorward
  labels: {app.kubernetes.io/name: doorward}
spec:
  selector: {app.kubernetes.io/name: doorward}
  # Keeps a caller with the replica whose cache knows its conversations. Remove it if most requests
  # come from a few addresses, such as another gateway's.
  sessionAffinity: ClientIP
  ports:
    - {name: http, port: 8899, targetPort: http}
---
# Headless, so that Envoy and Prometheus see each replica.
apiVersion: v1
kind: Service
metadata:
  name: doorward-replicas
  labels: {app.kubernetes.io/name: doorward}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: doorward}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    - {name: admin, port: 8898, targetPort: admin}
