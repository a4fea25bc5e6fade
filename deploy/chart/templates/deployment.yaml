{{- $v := include "pawl.values" . | fromJson }}
{{- $d := $v.deployment }}
{{- $secrets := include "pawl.secretVariables" $v | fromJson }}
{{- $annotations := deepCopy ($d.annotations | default dict) }}
{{- if $secrets }}
{{- /* Pawl restarts itself when they change. A checksum here would be an unkeyed digest of them. */}}
{{- $_ := set $annotations (($v.custom_annotations).secret_auto | default "secret.reloader.stakater.com/auto") "true" }}
---
apiVersion: v1
kind: Secret
{{ include "pawl.metadata" (list $v (printf "%s-variables" $v.name) $v.namespace dict) }}
data:
  {{- range $name, $value := $secrets }}
  {{ quote $name }}: {{ b64enc $value }}
  {{- end }}
{{- end }}
{{- range $shardName := prepend $v.shards "" }}
{{- $shard := include "pawl.shard" (list $v $shardName) | fromJson }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "pawl.metadata" (list $v $shard.name $v.namespace (dict "labels" $d.labels "annotations" $annotations)) }}
spec:
  replicas: {{ $d.replicas }}
  revisionHistoryLimit: {{ $d.revisionHistoryLimit }}
  selector:
    matchLabels: {{- toYaml $shard.selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge dict $shard.selector $v.labels ($d.labels | default dict) | toYaml | nindent 8 }}
      {{- with ($d.pod).annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ quote $v.account }}
      # A Service named pawl-shard, say, must not become variables that look like flags.
      enableServiceLinks: false
      {{- range list "securityContext" "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" "priorityClassName" "dnsConfig" "volumes" }}
      {{- if get $d . }}
      {{ . }}: {{- get $d . | toYaml | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- if not $d.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- toYaml $shard.selector | nindent 20 }}
      {{- end }}
      {{- if kindIs "bool" $d.hostUsers }}
      hostUsers: {{ $d.hostUsers }}
      {{- end }}
      {{- with ($v.global).imagePullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ if kindIs "string" . }}{{ quote . }}{{ else }}{{ quote .name }}{{ end }}
        {{- end }}
      {{- end }}
      containers:
        - name: pawl
          {{- $version := $v.image.digest | empty | ternary (printf ":%v" ($v.image.tag | default $.Chart.AppVersion)) (printf "@%s" $v.image.digest) }}
          image: {{ print $v.image.repository $version | quote }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args: {{- include "pawl.arguments" $v | nindent 12 }}
            {{- with $shardName }}
            - {{ printf "--shard=%s" . | quote }}
            {{- end }}
          env:
            {{- $fields := merge (dict "POD_NAME" "metadata.name" "POD_NAMESPACE" "metadata.namespace") ($d.env.field | default dict) }}
            {{- range $name, $path := $fields }}
            - name: {{ quote $name }}
              valueFrom:
                fieldRef: {fieldPath: {{ quote $path }}}
            {{- end }}
            {{- if $v.enableMetricsByNamespace }}
            - {name: METRICS_COUNT_BY_NAMESPACE, value: enabled}
            {{- end }}
            {{- range $name, $value := $d.env.open }}
            {{- if not (kindIs "invalid" $value) }}
            - {name: {{ quote $name }}, value: {{ include "pawl.text" $value | quote }}}
            {{- end }}
            {{- end }}
            {{- range $secret, $variables := $d.env.existing }}
            {{- range $name, $key := $variables }}
            - name: {{ quote $name }}
              valueFrom:
                secretKeyRef: {name: {{ quote $secret }}, key: {{ quote $key }}}
            {{- end }}
            {{- end }}
          {{- if $secrets }}
          envFrom:
            - secretRef: {name: {{ printf "%s-variables" $v.name | quote }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 9090}
          livenessProbe: {{- merge (dict "httpGet" (dict "path" "/healthz" "port" "http")) ($d.livenessProbe | default dict) | toYaml | nindent 12 }}
          readinessProbe: {{- merge (dict "httpGet" (dict "path" "/readyz" "port" "http")) ($d.readinessProbe | default dict) | toYaml | nindent 12 }}
          {{- range $field, $value := dict "resources" $d.resources "securityContext" $d.containerSecurityContext "volumeMounts" $d.volumeMounts }}
          {{- if $value }}
          {{ $field }}: {{- toYaml $value | nindent 12 }}
          {{- end }}
          {{- end }}
{{- with $budget := $v.podDisruptionBudget }}
{{- if $budget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "pawl.metadata" (list $v $shard.name $v.namespace dict) }}
spec:
  {{- if and $budget.minAvailable (kindIs "invalid" $budget.maxUnavailable) }}
  minAvailable: {{ toJson $budget.minAvailable }}
  {{- else }}
  maxUnavailable: {{ kindIs "invalid" $budget.maxUnavailable | ternary 1 $budget.maxUnavailable | toJson }}
  {{- end }}
  selector:
    matchLabels: {{- toYaml $shard.selector | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
