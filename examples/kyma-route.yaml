# In place of a Kyma Watcher: tells an unchanged Kyma listener of changes to the spec of each runtime's Kyma object.
apiVersion: pawl.dev/v1alpha1
kind: EventRoute
metadata:
  name: lifecycle-manager
spec:
  clusters:
    selector: {}
  resources:
    - {apiVersion: operator.kyma-project.io/*, kind: Kyma}
  objectSelector:
    matchLabels: {operator.kyma-project.io/watched-by: kyma}
  changes: Spec
  destination:
    service: {namespace: kcp-system, name: klm-controller-manager-events, port: 8082}
    kyma: {manager: lifecycle-manager}
