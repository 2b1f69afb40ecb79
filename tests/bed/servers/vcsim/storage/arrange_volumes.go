package storage

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	cns "github.com/vmware/govmomi/cns/types"
	"github.com/vmware/govmomi/vim25/types"
	vsanfs "github.com/vmware/govmomi/vsan/vsanfs/types"
)

// Habits are the ways in which vCenters differ, or in which no source says how they behave.
type Habits struct {
	// FillsDiskID makes vCenter recognise a First Class Disk that a reconfigure adds by its path.
	FillsDiskID bool
	// CopiesKeepUUID gives restores and clones the UUID of their source.
	CopiesKeepUUID bool
	// Lags keeps new volumes out of the answers to queries until it ends.
	Lags bool
	// LosesNextSnapshot makes CNS fail to record the next snapshot that it takes.
	LosesNextSnapshot bool
	// AbsentDetach names the fault for detaching a disk that is not on the VM. Any other word means success.
	AbsentDetach string
	// FileServer is the host in the access points of new shares.
	FileServer string
	// Defects are the assumptions of the product that this vCenter breaks.
	Defects defects
}

func defaultHabits() Habits {
	return Habits{FillsDiskID: true, AbsentDetach: "NotFound", FileServer: "127.0.0.1"}
}

// SetHabits changes those that the request names.
func (s *Store) SetHabits(_ context.Context, changes json.RawMessage) (Nothing, error) {
	err := json.Unmarshal(changes, &s.habits)
	for _, row := range s.cns.volumes {
		row.lagging = row.lagging && s.habits.Lags
	}
	return Nothing{}, err
}

// Volume is a row of CNS's database.
type Volume struct {
	ID             string          `json:"id"`
	Name           string          `json:"name"`
	IsShare        bool            `json:"isShare"`
	Bytes          int64           `json:"bytes"`
	DatastoreURL   string          `json:"datastoreUrl"`
	Policy         string          `json:"policy,omitempty"`
	Owners         []Owner         `json:"owners,omitempty"`
	Entities       []Entity        `json:"entities,omitempty"`
	NetPermissions []NetPermission `json:"netPermissions,omitempty"`
	AccessPoint    string          `json:"accessPoint,omitempty"`
	Snapshots      []string        `json:"snapshots,omitempty"`
}

// Owner is a Kubernetes cluster that uses a volume.
type Owner struct {
	ClusterID    string `json:"clusterId"`
	User         string `json:"user"`
	ClusterType  string `json:"clusterType"`
	Flavor       string `json:"flavor"`
	Distribution string `json:"distribution"`
}

// Entity is a PV, claim or pod. It refers to others as kind/namespace/name.
type Entity struct {
	Kind      string            `json:"kind"`
	Name      string            `json:"name"`
	Namespace string            `json:"namespace"`
	ClusterID string            `json:"clusterId"`
	Labels    map[string]string `json:"labels"`
	RefersTo  []string          `json:"refersTo,omitempty"`
}

// NetPermission is who may mount a share.
type NetPermission struct {
	IPs         string `json:"ips"`
	Permissions string `json:"permissions"`
	AllowRoot   bool   `json:"allowRoot"`
}

// VolumeSpec is a volume as VMware's driver asks for it. With a Disk, that First Class Disk is registered.
type VolumeSpec struct {
	Name, Datastore, Disk, Policy, ClusterID, User string
	IsShare                                        bool
	Bytes                                          int64
	Entities                                       []Entity
}

// Volumes includes those that lag.
func (s *Store) Volumes(context.Context, Nothing) ([]Volume, error) {
	volumes := []Volume{}
	for _, row := range s.cns.volumes {
		volumes = append(volumes, row.report())
	}
	return volumes, nil
}

// CreateVolume follows the same rules as a client's call.
func (s *Store) CreateVolume(_ context.Context, request VolumeSpec) (Volume, error) {
	result, refusal := s.createVolume(request.createSpec())
	if refusal != nil {
		return Volume{}, asError(refusal)
	}
	return s.cns.find(result.GetCnsVolumeOperationResult().VolumeId.Id).report(), nil
}

// ForgetVolume keeps the disk or share.
func (s *Store) ForgetVolume(_ context.Context, id string) (Nothing, error) {
	return Nothing{}, asError(s.deleteVolume(id, false))
}

// SyncVolumes is CNS's periodic look at the disks.
func (s *Store) SyncVolumes(context.Context, Nothing) (Nothing, error) {
	for _, row := range slices.Clone(s.cns.volumes) {
		switch _, disk, refusal := s.openBlockVolume(row.id); refusal.(type) {
		case nil:
			s.follow(row, disk)
		case *types.NotFound:
			s.cns.forget(row.id)
		}
	}
	return Nothing{}, nil
}

func (v VolumeSpec) createSpec() cns.CnsVolumeCreateSpec {
	owner := cns.CnsContainerCluster{ClusterType: "KUBERNETES", ClusterId: v.ClusterID, VSphereUser: v.User, ClusterFlavor: "VANILLA"}
	size := cns.CnsBackingObjectDetails{CapacityInMb: v.Bytes / mib}
	spec := cns.CnsVolumeCreateSpec{
		Name:                 v.Name,
		VolumeType:           blockType,
		Metadata:             cns.CnsVolumeMetadata{ContainerCluster: owner},
		BackingObjectDetails: &cns.CnsBlockBackingDetails{CnsBackingObjectDetails: size, BackingDiskId: v.Disk},
	}
	if v.Disk == "" {
		spec.Datastores = []reference{{Type: "Datastore", Value: v.Datastore}}
	}
	if v.Policy != "" {
		spec.Profile = append(spec.Profile, &types.VirtualMachineDefinedProfileSpec{ProfileId: v.Policy})
	}
	if v.IsShare {
		backing := new(cns.CnsVsanFileShareBackingDetails)
		backing.CnsBackingObjectDetails = size
		everyone := vsanfs.VsanFileShareNetPermission{Ips: "*", Permissions: "READ_WRITE", AllowRoot: true}
		spec.VolumeType, spec.BackingObjectDetails = fileType, backing
		spec.CreateSpec = &cns.CnsVSANFileCreateSpec{Permission: []vsanfs.VsanFileShareNetPermission{everyone}}
	}
	for _, entity := range v.Entities {
		spec.Metadata.EntityMetadata = append(spec.Metadata.EntityMetadata, entity.metadata())
	}
	return spec
}

func (e Entity) metadata() *cns.CnsKubernetesEntityMetadata {
	entity := &cns.CnsKubernetesEntityMetadata{EntityType: e.Kind, Namespace: e.Namespace}
	entity.EntityName, entity.ClusterID = e.Name, e.ClusterID
	for key, value := range e.Labels {
		entity.Labels = append(entity.Labels, types.KeyValue{Key: key, Value: value})
	}
	for _, other := range e.RefersTo {
		kind, rest, _ := strings.Cut(other, "/")
		namespace, name, _ := strings.Cut(rest, "/")
		entity.ReferredEntity = append(entity.ReferredEntity, cns.CnsKubernetesEntityReference{
			EntityType: kind, EntityName: name, Namespace: namespace, ClusterID: e.ClusterID,
		})
	}
	return entity
}

func (v *volume) report() Volume {
	report := Volume{
		ID: v.id, Name: v.name, IsShare: v.isShare(), Bytes: v.megabytes * mib,
		DatastoreURL: v.datastore.Summary.Url, Policy: v.policy.name,
	}
	if v.isShare() {
		report.AccessPoint = v.accessPoints()[1].Value
	}
	for _, owner := range v.owners {
		report.Owners = append(report.Owners, Owner{
			owner.ClusterId, owner.VSphereUser, owner.ClusterType, owner.ClusterFlavor, owner.ClusterDistribution,
		})
	}
	for _, entity := range v.entities {
		report.Entities = append(report.Entities, reportEntity(entity))
	}
	slices.SortStableFunc(report.Entities, func(a, b Entity) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, each := range v.permissions {
		report.NetPermissions = append(report.NetPermissions, NetPermission{each.Ips, string(each.Permissions), each.AllowRoot})
	}
	for _, snapshot := range v.snapshots {
		report.Snapshots = append(report.Snapshots, snapshot.ID)
	}
	return report
}

func reportEntity(entity cns.CnsKubernetesEntityMetadata) Entity {
	report := Entity{
		Kind: entity.EntityType, Name: entity.EntityName, Namespace: entity.Namespace, ClusterID: entity.ClusterID,
		Labels: map[string]string{},
	}
	for _, label := range entity.Labels {
		report.Labels[label.Key] = label.Value
	}
	for _, other := range entity.ReferredEntity {
		report.RefersTo = append(report.RefersTo, other.EntityType+"/"+other.Namespace+"/"+other.EntityName)
	}
	return report
}
