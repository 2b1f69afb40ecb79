# Each rule keeps `job` and `cluster`, so that one Prometheus can serve several installations.
groups:
  - name: vsphere-provider
    rules:
      - alert: VSphereProviderAbsent
        expr: absent(up{job="vsphere-provider"} == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          runbook_url: "docs/guides/alerts.md#vsphereproviderabsent"
          summary: No replica of vsphere-provider can be scraped.
          description: If none runs, new Nodes stay tainted and no volume attaches. Look at its pods.

      - alert: VSphereProviderLeaderless
        expr: >-
          max by (cluster, job) (leader_election_master_status) == 0
          and on (cluster, job) vsphere_vcenter_up
        for: 5m
        labels: {severity: critical}
        annotations:
          runbook_url: "docs/guides/alerts.md#vsphereproviderleaderless"
          summary: No replica of vsphere-provider holds the Lease.
          description: It writes no Nodes. See whether another controller holds the Lease, or RBAC forbids it.

      - alert: VSphereVCenterDown
        expr: min by (cluster, job, vcenter) (vsphere_vcenter_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          runbook_url: "docs/guides/alerts.md#vspherevcenterdown"
          summary: vCenter {{ $labels.vcenter }} is not being watched.
          description: At least one replica cannot follow its VMs. That replica's log gives the cause.

      - alert: VSphereLoginRefused
        expr: max by (cluster, job, vcenter) (vsphere_vcenter_login_refused) == 1
        # A rotated Secret takes a minute or two to reach a pod.
        for: 3m
        labels: {severity: critical}
        annotations:
          runbook_url: "docs/guides/alerts.md#vsphereloginrefused"
          summary: vCenter {{ $labels.vcenter }} refuses the credentials.
          description: Correct the Secret, or unlock the account. No restart is needed.

      - alert: VSphereNodeStuck
        expr: max by (cluster, job) (vsphere_nodes_stuck) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          runbook_url: "docs/guides/alerts.md#vspherenodestuck"
          summary: Nodes cannot be initialised.
          description: "Nodes that take no pods: {{ $value }}. Each one's events give the cause and the remedy."

      - alert: VSphereNodeDeletionBraked
        expr: max by (cluster, job, lifted_by) (vsphere_node_deletion_brake) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          runbook_url: "docs/guides/alerts.md#vspherenodedeletionbraked"
          summary: So many VMs are missing that their Nodes are kept.
          description: >-
            Check that the account can still see them. If they are really gone, delete their Nodes or pass
            {{ $labels.lifted_by }}.

      # Most actors take messages up at once, so a backlog can show as waiting time and not as depth.
      - alert: VSphereMailboxBacklog
        expr: >-
          max by (cluster, job, actor) (vsphere_actor_mailbox_depth) > 100
          or
          sum by (cluster, job, actor) (rate(vsphere_actor_wait_seconds_sum[5m]))
          / sum by (cluster, job, actor) (rate(vsphere_actor_wait_seconds_count[5m])) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          runbook_url: "docs/guides/alerts.md#vspheremailboxbacklog"
          summary: Messages queue up for {{ $labels.actor }}.
          description: Look at vCenter's response times, and at whether the pod is short of CPU.

      - alert: VSphereConfigRefused
        expr: min by (cluster, job) (vsphere_config_last_reload_successful) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          runbook_url: "docs/guides/alerts.md#vsphereconfigrefused"
          summary: The cloud config is wrong, and an older one is in force.
          description: A pod that restarts now will fail. The log names the line.

      - alert: VSphereVMDisconnected
        expr: max by (cluster, job) (vsphere_nodes_disconnected) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          runbook_url: "docs/guides/alerts.md#vspherevmdisconnected"
          summary: vCenter has lost touch with the VMs of some Nodes.
          description: "Nodes whose volumes cannot be detached: {{ $value }}. Find out whether their host is dead."

      - alert: VSphereCertificateExpiring
        expr: min by (cluster, job, vcenter) (vsphere_vcenter_certificate_expiry_timestamp_seconds) < time() + 30 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          runbook_url: "docs/guides/alerts.md#vspherecertificateexpiring"
          summary: The certificate of vCenter {{ $labels.vcenter }} has less than 30 days left.
          description: It is valid until {{ $value | humanizeTimestamp }}. Trust the new one before it is installed.

      - alert: VSphereVolumeOperationStuck
        expr: max by (cluster, job, operation) (vsphere_volume_operation_oldest_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          runbook_url: "docs/guides/alerts.md#vspherevolumeoperationstuck"
          summary: One {{ $labels.operation }} does not end.
          description: It has run for {{ $value | humanizeDuration }}. `vsphere-provider status` shows its volume and its step.

      # The sidecars pause for up to 5 minutes between tries, so the window is longer than that. `for` is longer again,
      # so that failures which a retry soon mends stay silent.
      - alert: VSphereVolumeOperationFailing
        expr: sum by (cluster, job, operation) (increase(cloudprovider_vsphere_operation_errors[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          runbook_url: "docs/guides/alerts.md#vspherevolumeoperationfailing"
          summary: "{{ $labels.operation }} keeps failing."
          description: The events of the claim or the pod give the cause, and the log names the volume.

      - alert: VSphereVolumeUnprotected
        expr: max by (cluster, job) (vsphere_volumes_unprotected) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          runbook_url: "docs/guides/alerts.md#vspherevolumeunprotected"
          summary: Some disks would be deleted with their Node's VM.
          description: "Attached disks at risk: {{ $value }}. `vsphere-provider volume list --unprotected` names them."

      - alert: VSphereVolumeOrphans
        expr: max by (cluster, job, kind) (vsphere_volume_orphans) > 0
        # A survey may see a new disk before its PersistentVolume exists, and its count stands for an hour.
        for: 3h
        labels: {severity: info}
        annotations:
          runbook_url: "docs/guides/alerts.md#vspherevolumeorphans"
          summary: Storage is taken up by things that the cluster no longer uses.
          description: "Orphans of the kind {{ $labels.kind }}: {{ $value }}. `vsphere-provider volume list --orphans` names them."

      - alert: VSphereDatastoreNearlyFull
        expr: min by (cluster, job, vcenter, datastore) (vsphere_datastore_free_bytes / vsphere_datastore_capacity_bytes) < 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          runbook_url: "docs/guides/alerts.md#vspheredatastorenearlyfull"
          summary: Datastore {{ $labels.datastore }} of vCenter {{ $labels.vcenter }} is nearly full.
          description: Only {{ $value | humanizePercentage }} is free. When none is, vSphere pauses each VM whose thin disk must grow.
