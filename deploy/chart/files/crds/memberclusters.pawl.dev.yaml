# Written by deploy/generate. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: memberclusters.pawl.dev
spec:
  group: pawl.dev
  names:
    categories:
    - pawl
    kind: MemberCluster
    plural: memberclusters
    singular: membercluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.server
      name: Server
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.tenant
      name: Tenant
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A cluster of the fleet. Routes and tenant classes select it by its labels.
        properties:
          spec:
            description: Another cluster, which Pawl reaches with a kubeconfig.
            properties:
              kubeconfigSecretRef:
                description: The Secret with its kubeconfig. `key` defaults to the first of value, value.yaml, config and
                  kubeconfig.
                properties:
                  key:
                    description: The entry.
                    maxLength: 253
                    nullable: true
                    pattern: ^[A-Za-z0-9._-]+$
                    type: string
                  name:
                    description: Its name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                    type: string
                  namespace:
                    description: Its namespace.
                    maxLength: 63
                    pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                    type: string
                required:
                - name
                - namespace
                type: object
              runtimeID:
                description: What Kyma listeners know it by; by default, its name.
                maxLength: 253
                minLength: 1
                nullable: true
                type: string
              tenant:
                description: The one Tenant whose storage it gets.
                maxLength: 63
                nullable: true
                pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                type: string
            required:
            - kubeconfigSecretRef
            type: object
          status:
            description: How a member stands.
            nullable: true
            properties:
              conditions:
                default: []
                description: '`Ready` means reachable.'
                items:
                  description: One aspect of a resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      default: ''
                      description: The cause, and what to do.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this is about.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: '`True` or `False`.'
                      type: string
                    type:
                      description: The aspect, such as `Ready`. `Stalled` is there while the spec has to change.
                      type: string
                  required:
                  - lastTransitionTime
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                default: 0
                description: The generation of the spec that this is about.
                format: int64
                type: integer
              server:
                description: The address of its API server.
                type: string
            type: object
        required:
        - spec
        title: MemberCluster
        type: object
    served: true
    storage: true
    subresources:
      status: {}
