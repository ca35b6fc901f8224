# Workers keep nothing on disk that matters, so they need no stable identity. Give them the brokers and credentials with
#   kubectl create secret generic streamsift-kafka --from-file=client.properties --from-file=ca.pem
# where ssl.ca.location in client.properties is /etc/kafka/ca.pem.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamsift
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: streamsift}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamsift}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "6066"}
    spec:
      automountServiceAccountToken: false
      # A Service called streamsift-something would otherwise set STREAMSIFT_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: streamsift
          args: [worker, rules.yaml, --kafka-config, /etc/kafka/client.properties, --memory, 512MiB]
          ports:
            - {name: http, containerPort: 6066}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
            periodSeconds: 5
          # A worker that refuses to go on says why in its last line.
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # No subPath: a file that is mounted by itself is never updated.
            - {name: rules, mountPath: /etc/streamsift, readOnly: true}
            - {name: kafka, mountPath: /etc/kafka, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: rules, configMap: {name: streamsift-rules}}
        - {name: kafka, secret: {secretName: streamsift-kafka}}
        - {name: scratch, emptyDir: {}}
