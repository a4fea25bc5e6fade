# On a fresh platform, sidecars start before the login service is healthy, and cache a failed key fetch.
# This restarts every workload that has such a sidecar, once, when Argo CD reports oauth2-proxy Healthy.
apiVersion: pawl.dev/v1alpha1
kind: RestartGate
metadata:
  name: platform-auth
spec:
  waitFor:
    - apiVersion: argoproj.io/v1alpha1
      kind: Application
      namespace: argocd
      name: istio-system-oauth2-proxy
      when: self.status.health.status == "Healthy"
  stableFor: 10s
  podSelector:
    matchLabels: {otomi.io/auth: platform}
  runID: "1"
