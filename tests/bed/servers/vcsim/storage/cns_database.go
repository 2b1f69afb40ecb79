package storage

import (
	"slices"
	"strings"

	cns "github.com/vmware/govmomi/cns/types"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
	vsanfs "github.com/vmware/govmomi/vsan/vsanfs/types"
)

const sharePrefix = "file:"

// database is what CNS believes. It learns of changes below it only at a sync.
type database struct {
	// volumes is in the order of their registration.
	volumes []*volume
	// shares has every file share, in CNS or not.
	shares map[string]*volume
	// fileServices maps the URL of a vSAN datastore to the cluster that serves shares from it.
	fileServices map[string]reference
	// relocating counts the relocations under way for each VM.
	relocating map[reference]int
	// failures has what the next calls of each method are to meet.
	failures map[string][]Failure
}

// volume is a row of the database.
type volume struct {
	id, name  string
	megabytes int64
	datastore *simulator.Datastore
	policy    policy
	owners    []cns.CnsContainerCluster
	entities  []cns.CnsKubernetesEntityMetadata
	snapshots []diskSnapshot
	// path is the top of a disk's chain.
	path string
	// server and permissions belong to a share.
	server      string
	permissions []vsanfs.VsanFileShareNetPermission
	// lagging keeps the volume out of the answers to queries.
	lagging bool
}

func newDatabase() database {
	return database{
		shares:       map[string]*volume{},
		fileServices: map[string]reference{},
		relocating:   map[reference]int{},
		failures:     map[string][]Failure{},
	}
}

func (d *database) find(id string) *volume {
	if index := slices.IndexFunc(d.volumes, func(each *volume) bool { return each.id == id }); index >= 0 {
		return d.volumes[index]
	}
	return nil
}

func (d *database) forget(id string) {
	d.volumes = slices.DeleteFunc(d.volumes, func(each *volume) bool { return each.id == id })
}

func (v *volume) isShare() bool {
	return strings.HasPrefix(v.id, sharePrefix)
}

// follow brings the row up to date with its disk. It learns of no snapshot that was made below CNS.
func (s *Store) follow(row *volume, disk fcd) {
	row.id, row.megabytes, row.policy = disk.id(), disk.Bytes/mib, s.policyNamed(disk.Policy)
	row.datastore, row.path = disk.base.datastore, disk.top().String()
	row.snapshots = slices.DeleteFunc(row.snapshots, func(each diskSnapshot) bool { return disk.snapshotIndex(each.ID) < 0 })
}

// openVolume gives the row, and the disk unless it is a share.
func (s *Store) openVolume(id string) (*volume, fcd, fault) {
	row := s.cns.find(id)
	if row == nil {
		return nil, fcd{}, s.unknownVolume(id)
	}
	if row.isShare() {
		return row, fcd{}, nil
	}
	disk, refusal := s.findByID(id)
	return row, disk, refusal
}

func (s *Store) openBlockVolume(id string) (*volume, fcd, fault) {
	row, disk, refusal := s.openVolume(id)
	if refusal == nil && row.isShare() {
		refusal = &types.InvalidArgument{InvalidProperty: "volumeId"}
	}
	return row, disk, refusal
}

func (s *Store) unknownVolume(id string) fault {
	if _, missing := s.findByID(id); missing == nil {
		return s.precise(&cns.CnsNotRegisteredFault{CnsFault: because("The volume is not registered."), VolumeId: volumeID(id)})
	}
	return s.precise(&cns.CnsVolumeNotFoundFault{CnsFault: because("The volume was not found."), VolumeId: volumeID(id)})
}

// precise gives a plain NotFound on a release that lacks the faults which say what is missing.
func (s *Store) precise(missing fault) fault {
	if s.release.atLeast(firstWithPreciseFaults) {
		return missing
	}
	return &types.NotFound{}
}

func volumeID(id string) cns.CnsVolumeId {
	return cns.CnsVolumeId{Id: id}
}

// merge changes only the owners and entities that the metadata names.
func (v *volume) merge(metadata cns.CnsVolumeMetadata) {
	for _, owner := range append([]cns.CnsContainerCluster{metadata.ContainerCluster}, metadata.ContainerClusterArray...) {
		v.owners = replace(v.owners, owner, owner.Delete, func(other cns.CnsContainerCluster) bool {
			return other.ClusterId == owner.ClusterId
		})
	}
	for _, each := range metadata.EntityMetadata {
		entity := *each.(*cns.CnsKubernetesEntityMetadata)
		if entity.ClusterID == "" {
			entity.ClusterID = metadata.ContainerCluster.ClusterId
		}
		v.entities = replace(v.entities, entity, entity.Delete, func(other cns.CnsKubernetesEntityMetadata) bool {
			return other.ClusterID == entity.ClusterID && other.EntityType == entity.EntityType &&
				other.Namespace == entity.Namespace && other.EntityName == entity.EntityName
		})
	}
}

// replace gives a new list, because replies that are being written may share the old one.
func replace[T any](list []T, item T, deletes bool, isSame func(T) bool) []T {
	list = slices.Clone(list)
	switch index := slices.IndexFunc(list, isSame); {
	case deletes:
		return slices.DeleteFunc(list, isSame)
	case index < 0:
		return append(list, item)
	default:
		list[index] = item
		return list
	}
}

func checkMetadata(metadata cns.CnsVolumeMetadata) fault {
	for _, owner := range append([]cns.CnsContainerCluster{metadata.ContainerCluster}, metadata.ContainerClusterArray...) {
		if owner.ClusterType != string(cns.CnsClusterTypeKubernetes) || owner.ClusterId == "" || owner.VSphereUser == "" {
			return &types.InvalidArgument{InvalidProperty: "containerCluster"}
		}
	}
	kinds := []string{"PERSISTENT_VOLUME", "PERSISTENT_VOLUME_CLAIM", "POD"}
	for _, each := range metadata.EntityMetadata {
		entity, ok := each.(*cns.CnsKubernetesEntityMetadata)
		if !ok || entity.EntityName == "" || !slices.Contains(kinds, entity.EntityType) {
			return &types.InvalidArgument{InvalidProperty: "entityMetadata"}
		}
	}
	return nil
}
