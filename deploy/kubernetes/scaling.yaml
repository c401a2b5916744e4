apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: doorward
  labels: {app.kubernetes.io/name: doorward}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: doorward}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
  behavior:
    # The conversations of a replica that goes must be read again, so replicas go slowly.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: doorward
  labels: {app.kubernetes.io/name: doorward}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: doorward}
