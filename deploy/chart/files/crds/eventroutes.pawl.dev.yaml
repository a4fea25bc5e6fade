# Written by deploy/generate. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: eventroutes.pawl.dev
spec:
  group: pawl.dev
  names:
    categories:
    - pawl
    kind: EventRoute
    plural: eventroutes
    singular: eventroute
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.pending
      name: Pending
      type: integer
    - jsonPath: .status.endpoint
      name: Endpoint
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Sends the changes to labelled objects, in any cluster, to one endpoint.
        properties:
          spec:
            description: Sends an event to one endpoint for each change to the selected objects.
            properties:
              changes:
                default: Any
                description: 'Which changes count: Any, Spec (all but metadata and status) or Status. The start of a deletion
                  always does.'
                enum:
                - Any
                - Spec
                - Status
                type: string
              clusters:
                default: {}
                description: The clusters to watch; by default, the local one alone.
                properties:
                  local:
                    description: Whether the cluster that Pawl runs on is one. By default it is, unless there is a selector.
                    nullable: true
                    type: boolean
                  selector:
                    description: Selects MemberClusters by their labels; an empty one selects all.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Further requirements.
                        items:
                          description: A requirement on one label.
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 317
                              type: string
                            operator:
                              description: How to test it.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values for `In` and `NotIn`.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 64
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        maxItems: 32
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must have these values.
                        maxProperties: 32
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
              destination:
                description: Where the events go.
                properties:
                  kyma:
                    description: Sends Kyma's body to /v2/MANAGER/event, in place of a CloudEvent.
                    nullable: true
                    properties:
                      manager:
                        description: The name that the listener was made with.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be one segment of a path: letters, digits, dots, dashes and underscores, with no
                            slash'
                          rule: self.matches('^[A-Za-z0-9][A-Za-z0-9._-]*$')
                    required:
                    - manager
                    type: object
                  service:
                    description: A Service of the cluster that Pawl runs in.
                    nullable: true
                    properties:
                      name:
                        description: Its name.
                        maxLength: 63
                        pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                        type: string
                      namespace:
                        description: Its namespace.
                        maxLength: 63
                        pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                        type: string
                      path:
                        description: It starts with a slash.
                        maxLength: 1024
                        nullable: true
                        pattern: ^/[^?#]*$
                        type: string
                      port:
                        description: By default 80, or 443 for https.
                        format: int32
                        maximum: 65535.0
                        minimum: 1.0
                        nullable: true
                        type: integer
                      scheme:
                        default: http
                        description: http or https.
                        enum:
                        - http
                        - https
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                  signingSecretRef:
                    description: Signs each request as Standard Webhooks describes. `key` defaults to `secret`.
                    nullable: true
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
                  tlsSecretRef:
                    description: A Secret with `ca.crt` to trust, `tls.crt` and `tls.key` to present, or all three.
                    nullable: true
                    properties:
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
                  url:
                    description: An http or https URL.
                    maxLength: 2048
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: write an http or https URL with no user info and no fragment
                      rule: self.matches('^https?://[^/?#@]+([/?][^#]*)?$')
                    - message: a link-local address is not allowed
                      rule: '!self.matches(''^https?://(169[.]254[.][0-9]+[.][0-9]+([:/?]|$)|.[fF][eE][89abAB].:)'')'
                type: object
                x-kubernetes-validations:
                - message: give either url or service
                  rule: has(self.url) != has(self.service)
                - message: tlsSecretRef needs an https endpoint
                  rule: '!has(self.tlsSecretRef) || (has(self.url) && self.url.startsWith(''https:'')) || (has(self.service)
                    && self.service.scheme == ''https'')'
              objectSelector:
                default: {}
                description: Selects the objects; by default, all of those kinds.
                properties:
                  matchExpressions:
                    description: Further requirements.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          type: string
                        operator:
                          description: How to test it.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for `In` and `NotIn`.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 64
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must have these values.
                    maxProperties: 32
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              resources:
                description: The kinds to watch.
                items:
                  description: A kind to watch.
                  properties:
                    apiVersion:
                      description: As in a manifest, or `GROUP/*` for each cluster's preferred version.
                      maxLength: 317
                      pattern: ^([a-z0-9]+|[a-z0-9]([a-z0-9.-]*[a-z0-9])?/([a-z0-9]+|\*))$
                      type: string
                    kind:
                      description: As in a manifest.
                      maxLength: 63
                      pattern: ^[A-Za-z][A-Za-z0-9-]*$
                      type: string
                  required:
                  - apiVersion
                  - kind
                  type: object
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - apiVersion
                - kind
                x-kubernetes-list-type: map
              suspend:
                default: false
                description: While true, nothing is sent. What has changed meanwhile is sent afterwards.
                type: boolean
              when:
                description: A CEL expression on `self`, the object, that selects it. An error leaves it selected or not,
                  as it was.
                maxLength: 1024
                minLength: 1
                nullable: true
                type: string
            required:
            - destination
            - resources
            type: object
          status:
            description: How a route stands.
            nullable: true
            properties:
              conditions:
                default: []
                description: '`Ready` means both `Watching` and `Delivering`.'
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
              endpoint:
                description: The URL that events go to, without its query.
                type: string
              observedGeneration:
                default: 0
                description: The generation of the spec that this is about.
                format: int64
                type: integer
              oldestPendingTime:
                description: When the oldest such change was seen.
                format: date-time
                nullable: true
                type: string
              pending:
                default: 0
                description: The objects with a change that the endpoint has not accepted yet.
                format: int64
                type: integer
              shards:
                description: What each shard says of its own clusters, if any of them is in a named shard. The fields above
                  sum these up.
                items:
                  description: How a route stands in one shard's clusters.
                  properties:
                    conditions:
                      default: []
                      description: As the route's own.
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
                    name:
                      description: The shard's name; empty for the unnamed one.
                      type: string
                    oldestPendingTime:
                      description: When the oldest such change was seen.
                      format: date-time
                      nullable: true
                      type: string
                    pending:
                      default: 0
                      description: Its objects with a change that the endpoint has not accepted yet.
                      format: int64
                      type: integer
                  required:
                  - name
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        title: EventRoute
        type: object
    served: true
    storage: true
    subresources:
      status: {}
