apiVersion: apps/v1
kind: Deployment
metadata:
  name: doorward
  labels: {app.kubernetes.io/name: doorward}
spec:
  # `replicas` is left to the autoscaler.
  selector:
    matchLabels: {app.kubernetes.io/name: doorward}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: doorward}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # On SIGTERM, requests in flight finish, and a streamed answer can take minutes.
      terminationGracePeriodSeconds: 300
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: doorward}
      containers:
        - name: doorward
          image: doorward
          args:
            - serve
            - --config=/etc/doorward/policy.yaml
            - --listen=0.0.0.0:8899
            - --admin-listen=0.0.0.0:8898
            # Keep this line to be the proxy, or the next to be Envoy's processor, or both.
            - --upstream=http://model-server:8000
            - --ext-proc-listen=0.0.0.0:50051
            - --log-json
          env:
            - name: DOORWARD_ADMIN_KEY
              valueFrom:
                secretKeyRef: {name: doorward, key: admin-key}
          ports:
            - {name: http, containerPort: 8899}
            - {name: admin, containerPort: 8898}
            - {name: grpc, containerPort: 50051}
          # The ports open only once the detectors have loaded and passed their self-test.
          startupProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Services and Envoy's DNS need a moment to stop sending new requests here.
            preStop:
              sleep: {seconds: 15}
          # No CPU limit: throttling would make scans miss their deadline. doorward sizes its buffers
          # from the memory limit.
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policy, mountPath: /etc/doorward, readOnly: true}
      volumes:
        - name: policy
          configMap: {name: doorward-policy}
