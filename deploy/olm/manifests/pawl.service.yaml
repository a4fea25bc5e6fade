# Written by deploy/generate. Do not edit.
apiVersion: v1
kind: Service
metadata:
  name: pawl
  labels:
    app.kubernetes.io/instance: pawl
    app.kubernetes.io/name: pawl
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    app.kubernetes.io/instance: pawl
    app.kubernetes.io/name: pawl
  ports:
  - name: http
    port: 9090
    targetPort: http
