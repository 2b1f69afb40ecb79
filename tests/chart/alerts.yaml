# For `promtool test rules`. A case without exp_alerts expects silence.
rule_files: [../../deploy/chart/files/alerts.yaml]

tests:
  - name: one replica that is up is enough
    interval: 1m
    input_series:
      - series: up{job="vsphere-provider", instance="a"}
        values: 0x30
      - series: up{job="vsphere-provider", instance="b"}
        values: 1x10 0x20
    alert_rule_test:
      - {alertname: VSphereProviderAbsent, eval_time: 10m}
      - {alertname: VSphereProviderAbsent, eval_time: 20m}
      - alertname: VSphereProviderAbsent
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              runbook_url: "docs/guides/alerts.md#vsphereproviderabsent"
              summary: No replica of vsphere-provider can be scraped.
              description: If none runs, new Nodes stay tainted and no volume attaches. Look at its pods.

  - name: a standby is not leaderless, and other programs' Leases do not count
    interval: 1m
    input_series:
      - series: leader_election_master_status{job="vsphere-provider", instance="a"}
        values: 1x10 0x20
      - series: leader_election_master_status{job="vsphere-provider", instance="b"}
        values: 0x30
      - series: leader_election_master_status{job="kube-scheduler"}
        values: 0x30
      - series: vsphere_vcenter_up{job="vsphere-provider", instance="a", vcenter="east"}
        values: 1x30
    alert_rule_test:
      - {alertname: VSphereProviderLeaderless, eval_time: 10m}
      - {alertname: VSphereProviderLeaderless, eval_time: 15m}
      - alertname: VSphereProviderLeaderless
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: critical}
            exp_annotations:
              runbook_url: "docs/guides/alerts.md#vsphereproviderleaderless"
              summary: No replica of vsphere-provider holds the Lease.
              description: It writes no Nodes. See whether another controller holds the Lease, or RBAC forbids it.

  - name: a vCenter is down if any replica has lost it, and a short break passes
    interval: 1m
    input_series:
      - series: vsphere_vcenter_up{job="vsphere-provider", instance="a", vcenter="east"}
        values: 1 0 0 0 1x5 0x10 1x5
      - series: vsphere_vcenter_up{job="vsphere-provider", instance="b", vcenter="east"}
        values: 1x30
      - series: vsphere_vcenter_up{job="vsphere-provider", instance="a", vcenter="west"}
        values: 1x30
    alert_rule_test:
      - {alertname: VSphereVCenterDown, eval_time: 3m}
      - {alertname: VSphereVCenterDown, eval_time: 14m}
      - {alertname: VSphereVCenterDown, eval_time: 22m}
      - alertname: VSphereVCenterDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: critical, vcenter: east}
            exp_annotations:
              runbook_url: "docs/guides/alerts.md#vspherevcenterdown"
              summary: vCenter east is not being watched.
              description: At least one replica cannot follow its VMs. That replica's log gives the cause.

  - name: a refusal must outlast a rotation
    interval: 1m
    input_series:
      - series: vsphere_vcenter_login_refused{job="vsphere-provider", instance="a", vcenter="east"}
        values: 0 1 1 0 0 1x10
      - series: vsphere_vcenter_login_refused{job="vsphere-provider", instance="b", vcenter="east"}
        values: 0x15
      - series: vsphere_vcenter_login_refused{job="vsphere-provider", instance="a", vcenter="west"}
        values: 0x15
    alert_rule_test:
      - {alertname: VSphereLoginRefused, eval_time: 2m}
      - {alertname: VSphereLoginRefused, eval_time: 7m}
      - alertname: VSphereLoginRefused
        eval_time: 9m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: critical, vcenter: east}
            exp_annotations:
              runbook_url: "docs/guides/alerts.md#vsphereloginrefused"
              summary: vCenter east refuses the credentials.
              description: Correct the Secret, or unlock the account. No restart is needed.

  - name: stuck Nodes are counted once, however many replicas see them
    interval: 1m
    input_series:
      - series: vsphere_nodes_stuck{job="vsphere-provider", instance="a"}
        values: 0x14 2x15
      - series: vsphere_nodes_stuck{job="vsphere-provider", instance="b"}
        values: 0x14 2x15
    alert_rule_test:
      - {alertname: VSphereNodeStuck, eval_time: 14m}
      - {alertname: VSphereNodeStuck, eval_time: 24m}
      - alertname: VSphereNodeStuck
        eval_time: 26m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: warning}
            exp_annotations:
              runbook_url: "docs/guides/alerts.md#vspherenodestuck"
              summary: Nodes cannot be initialised.
              description: "Nodes that take no pods: 2. Each one's events give the cause and the remedy."

  - name: the brake is on if the leader says so
    interval: 1m
    input_series:
      - series: vsphere_node_deletion_brake{job="vsphere-provider", instance="a", lifted_by="--allow-mass-node-deletion"}
        values: 0x9 1x10
      - series: vsphere_node_deletion_brake{job="vsphere-provider", instance="b", lifted_by="--allow-mass-node-deletion"}
        values: 0x20
    alert_rule_test:
      - {alertname: VSphereNodeDeletionBraked, eval_time: 9m}
      - {alertname: VSphereNodeDeletionBraked, eval_time: 14m}
      - alertname: VSphereNodeDeletionBraked
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: warning, lifted_by: --allow-mass-node-deletion}
            exp_annotations:
              runbook_url: "docs/guides/alerts.md#vspherenodedeletionbraked"
              summary: So many VMs are missing that their Nodes are kept.
              description: >-
                Check that the account can still see them. If they are really gone, delete their Nodes or pass
                --allow-mass-node-deletion.

  - name: a deep mailbox is a backlog
    interval: 1m
    input_series:
      - series: vsphere_actor_mailbox_depth{job="vsphere-provider", instance="a", actor="NodeRegistry"}
        values: 0 101x15
      - series: vsphere_actor_mailbox_depth{job="vsphere-provider", instance="a", actor="SearchWorker"}
        values: 100x16
    alert_rule_test:
      - {alertname: VSphereMailboxBacklog, eval_time: 10m}
      - alertname: VSphereMailboxBacklog
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: warning, actor: NodeRegistry}
            exp_annotations:
              runbook_url: "docs/guides/alerts.md#vspheremailboxbacklog"
              summary: Messages queue up for NodeRegistry.
              description: Look at vCenter's response times, and at whether the pod is short of CPU.

  - name: so are long waits
    interval: 1m
    input_series:
      - series: vsphere_actor_wait_seconds_sum{job="vsphere-provider", instance="a", actor="SearchWorker"}
        values: 0+60x20
      - series: vsphere_actor_wait_seconds_count{job="vsphere-provider", instance="a", actor="SearchWorker"}
        values: 0+10x20
      - series: vsphere_actor_wait_seconds_sum{job="vsphere-provider", instance="a", actor="NodeRegistry"}
        values: 0+600x20
      - series: vsphere_actor_wait_seconds_count{job="vsphere-provider", instance="a", actor="NodeRegistry"}
        values: 0+150x20
    alert_rule_test:
      - {alertname: VSphereMailboxBacklog, eval_time: 10m}
      - alertname: VSphereMailboxBacklog
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: warning, actor: SearchWorker}
            exp_annotations:
              runbook_url: "docs/guides/alerts.md#vspheremailboxbacklog"
              summary: Messages queue up for SearchWorker.
              description: Look at vCenter's response times, and at whether the pod is short of CPU.

  - name: one replica that refuses the config is enough
    interval: 1m
    input_series:
      - series: vsphere_config_last_reload_successful{job="vsphere-provider", instance="a"}
        values: 1x9 0x10
      - series: vsphere_config_last_reload_successful{job="vsphere-provider", instance="b"}
        values: 1x20
    alert_rule_test:
      - {alertname: VSphereConfigRefused, eval_time: 9m}
      - {alertname: VSphereConfigRefused, eval_time: 14m}
      - alertname: VSphereConfigRefused
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: warning}
            exp_annotations:
              runbook_url: "docs/guides/alerts.md#vsphereconfigrefused"
              summary: The cloud config is wrong, and an older one is in force.
              description: A pod that restarts now will fail. The log names the line.

  - name: a host that is back within minutes passes, and each cluster is judged alone
    interval: 1m
    input_series:
      - series: vsphere_nodes_disconnected{job="vsphere-provider", instance="a", cluster="harbour"}
        values: 0 2 2 2 0x5 2x10
      - series: vsphere_nodes_disconnected{job="vsphere-provider", instance="b", cluster="harbour"}
        values: 0 2 2 2 0x5 2x10
      - series: vsphere_nodes_disconnected{job="vsphere-provider", instance="c", cluster="quay"}
        values: 0x20
    alert_rule_test:
      - {alertname: VSphereVMDisconnected, eval_time: 3m}
      - {alertname: VSphereVMDisconnected, eval_time: 14m}
      - alertname: VSphereVMDisconnected
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: critical, cluster: harbour}
            exp_annotations:
              runbook_url: "docs/guides/alerts.md#vspherevmdisconnected"
              summary: vCenter has lost touch with the VMs of some Nodes.
              description: "Nodes whose volumes cannot be detached: 2. Find out whether their host is dead."

  - name: a certificate counts from 30 days before its end until it is renewed
    interval: 1m
    input_series:
      - series: vsphere_vcenter_certificate_expiry_timestamp_seconds{job="vsphere-provider", instance="a", vcenter="east"}
        values: 2592600x30 31536000x10
      - series: vsphere_vcenter_certificate_expiry_timestamp_seconds{job="vsphere-provider", instance="a", vcenter="west"}
        values: 31536000x41
    alert_rule_test:
      - {alertname: VSphereCertificateExpiring, eval_time: 9m}
      - {alertname: VSphereCertificateExpiring, eval_time: 25m}
      - {alertname: VSphereCertificateExpiring, eval_time: 32m}
      - alertname: VSphereCertificateExpiring
        eval_time: 27m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: warning, vcenter: east}
            exp_annotations:
              runbook_url: "docs/guides/alerts.md#vspherecertificateexpiring"
              summary: The certificate of vCenter east has less than 30 days left.
              description: It is valid until 1970-01-31 00:10:00 +0000 UTC. Trust the new one before it is installed.

  - name: an operation is stuck after a quarter of an hour, and a slow one that ends is not
    interval: 1m
    input_series:
      - series: vsphere_volume_operation_oldest_seconds{job="vsphere-provider", instance="a", operation="DetachVolumeOperation"}
        values: 0+60x20 0x5
      - series: vsphere_volume_operation_oldest_seconds{job="vsphere-provider", instance="b", operation="DetachVolumeOperation"}
        values: 0x26
      - series: vsphere_volume_operation_oldest_seconds{job="vsphere-provider", instance="a", operation="CreateVolumeOperation"}
        values: 0+60x14 0x11
    alert_rule_test:
      - {alertname: VSphereVolumeOperationStuck, eval_time: 14m}
      - {alertname: VSphereVolumeOperationStuck, eval_time: 22m}
      - alertname: VSphereVolumeOperationStuck
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: warning, operation: DetachVolumeOperation}
            exp_annotations:
              runbook_url: "docs/guides/alerts.md#vspherevolumeoperationstuck"
              summary: One DetachVolumeOperation does not end.
              description: It has run for 17m 0s. `vsphere-provider status` shows its volume and its step.

  - name: a failure every five minutes counts, but not a burst that ends, old failures or a restart
    interval: 1m
    input_series:
      - series: cloudprovider_vsphere_operation_errors{job="vsphere-provider", instance="a", operation="AttachVolumeOperation"}
        values: 1 8x4 9x4 10x4 11x4 12x4 13x20
      - series: cloudprovider_vsphere_operation_errors{job="vsphere-provider", instance="a", operation="CreateVolumeOperation"}
        values: 1 6 7 8 9x42
      - series: cloudprovider_vsphere_operation_errors{job="vsphere-provider", instance="b", operation="DeleteVolumeOperation"}
        values: 40x10 stale _x35
    alert_rule_test:
      - {alertname: VSphereVolumeOperationFailing, eval_time: 10m}
      - {alertname: VSphereVolumeOperationFailing, eval_time: 20m}
      - {alertname: VSphereVolumeOperationFailing, eval_time: 40m}
      - alertname: VSphereVolumeOperationFailing
        eval_time: 22m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: warning, operation: AttachVolumeOperation}
            exp_annotations:
              runbook_url: "docs/guides/alerts.md#vspherevolumeoperationfailing"
              summary: AttachVolumeOperation keeps failing.
              description: The events of the claim or the pod give the cause, and the log names the volume.

  - name: unprotected disks are counted once, however many replicas see them
    interval: 1m
    input_series:
      - series: vsphere_volumes_unprotected{job="vsphere-provider", instance="a"}
        values: 0x19 3x20
      - series: vsphere_volumes_unprotected{job="vsphere-provider", instance="b"}
        values: 0x24 3x15
    alert_rule_test:
      - {alertname: VSphereVolumeUnprotected, eval_time: 19m}
      - {alertname: VSphereVolumeUnprotected, eval_time: 34m}
      - alertname: VSphereVolumeUnprotected
        eval_time: 36m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: warning}
            exp_annotations:
              runbook_url: "docs/guides/alerts.md#vspherevolumeunprotected"
              summary: Some disks would be deleted with their Node's VM.
              description: "Attached disks at risk: 3. `vsphere-provider volume list --unprotected` names them."

  - name: an orphan must outlast several surveys
    interval: 1m
    input_series:
      - series: vsphere_volume_orphans{job="vsphere-provider", instance="a", kind="disk"}
        values: 4x190
      - series: vsphere_volume_orphans{job="vsphere-provider", instance="b", kind="disk"}
        values: 4x190
      - series: vsphere_volume_orphans{job="vsphere-provider", instance="a", kind="snapshot"}
        values: 1x120 0x69
    alert_rule_test:
      - {alertname: VSphereVolumeOrphans, eval_time: 2h}
      - alertname: VSphereVolumeOrphans
        eval_time: 3h5m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: info, kind: disk}
            exp_annotations:
              runbook_url: "docs/guides/alerts.md#vspherevolumeorphans"
              summary: Storage is taken up by things that the cluster no longer uses.
              description: "Orphans of the kind disk: 4. `vsphere-provider volume list --orphans` names them."

  - name: a datastore is nearly full below a tenth, and one that reports no size is not
    interval: 1m
    input_series:
      - series: vsphere_datastore_free_bytes{job="vsphere-provider", instance="a", vcenter="east", datastore="red"}
        values: 500x4 50x20
      - series: vsphere_datastore_capacity_bytes{job="vsphere-provider", instance="a", vcenter="east", datastore="red"}
        values: 1000x25
      - series: vsphere_datastore_free_bytes{job="vsphere-provider", instance="a", vcenter="east", datastore="blue"}
        values: 100x25
      - series: vsphere_datastore_capacity_bytes{job="vsphere-provider", instance="a", vcenter="east", datastore="blue"}
        values: 1000x25
      - series: vsphere_datastore_free_bytes{job="vsphere-provider", instance="a", vcenter="east", datastore="lost"}
        values: 0x25
      - series: vsphere_datastore_capacity_bytes{job="vsphere-provider", instance="a", vcenter="east", datastore="lost"}
        values: 0x25
    alert_rule_test:
      - {alertname: VSphereDatastoreNearlyFull, eval_time: 4m}
      - {alertname: VSphereDatastoreNearlyFull, eval_time: 19m}
      - alertname: VSphereDatastoreNearlyFull
        eval_time: 21m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: warning, vcenter: east, datastore: red}
            exp_annotations:
              runbook_url: "docs/guides/alerts.md#vspheredatastorenearlyfull"
              summary: Datastore red of vCenter east is nearly full.
              description: Only 5% is free. When none is, vSphere pauses each VM whose thin disk must grow.
