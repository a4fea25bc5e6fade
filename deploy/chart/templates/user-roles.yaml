{{- $v := include "pawl.values" . | fromJson }}
{{- if and $v.rbac.enabled $v.rbac.aggregate (not $v.served) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "pawl.metadata" (list $v (printf "%s-view" $v.name) "" (dict "labels" (dict "rbac.authorization.k8s.io/aggregate-to-view" "true"))) }}
rules:
  # Not routes and classes: a URL's query, a job's variables or a pod template may hold a credential.
  - apiGroups: [pawl.dev]
    resources: [reloadpolicies, restartgates, memberclusters, tenants]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "pawl.metadata" (list $v (printf "%s-edit" $v.name) "" (dict "labels" (dict "rbac.authorization.k8s.io/aggregate-to-edit" "true"))) }}
rules:
  # A policy is as powerful as editing its namespace's workloads. Every other kind is more.
  - apiGroups: [pawl.dev]
    resources: [reloadpolicies]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
