# The provider keys of this Deployment are hot. Its TLS and database Secrets restart it, on weekend nights.
apiVersion: pawl.dev/v1alpha1
kind: ReloadPolicy
metadata:
  name: assistant
spec:
  workloadSelector:
    matchLabels: {app: assistant}
  windows:
    - {days: [Sat, Sun], start: "02:00", end: "04:00", timeZone: Europe/Berlin}
  hotReload:
    enabled: true
    sources:
      - {kind: Secret, name: "llm-*"}
    announceEnv: CREDENTIAL_HOT_RELOAD
    confirm: {port: confirm, timeout: 2m}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: assistant
  labels: {app: assistant}
spec:
  replicas: 2
  selector:
    matchLabels: {app: assistant}
  template:
    metadata:
      labels: {app: assistant}
    spec:
      containers:
        - name: app
          image: assistant:1 # your service, built with pawl-hot or pawl_hot
          ports:
            - {name: http, containerPort: 8080}
            - {name: confirm, containerPort: 8081}
          readinessProbe:
            tcpSocket: {port: 8080}
          env:
            # Pawl adds this if it is missing, with one rollout, which would wait for a window.
            - {name: CREDENTIAL_HOT_RELOAD, value: "true"}
            - name: DATABASE_PASSWORD
              valueFrom:
                secretKeyRef: {name: assistant-database, key: password}
          volumeMounts:
            - {name: llm, mountPath: /etc/llm, readOnly: true}
            - {name: tls, mountPath: /etc/tls, readOnly: true}
      volumes:
        - {name: llm, secret: {secretName: llm-provider}}
        - {name: tls, secret: {secretName: assistant-tls}}
