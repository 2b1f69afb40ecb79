package storage

import (
	"context"
	"errors"
	"slices"
	"strings"

	cns "github.com/vmware/govmomi/cns/types"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// clusterConfigSystem tells whether a cluster serves shares. Like endpoint, it is called under the store's lock.
type clusterConfigSystem struct{ *Store }

func (*clusterConfigSystem) Reference() reference {
	return reference{Type: "VsanVcClusterConfigSystem", Value: "vsan-cluster-config-system"}
}

func (c *clusterConfigSystem) VsanClusterGetConfig(ctx *simulator.Context, request *VsanClusterGetConfig) soap.HasFault {
	var response VsanClusterGetConfigResponse
	_, refusal := lookUp[*simulator.ClusterComputeResource](c.Store, request.Cluster)
	for _, cluster := range c.cns.fileServices {
		if cluster == request.Cluster {
			response.Returnval.Enabled, response.Returnval.FileService = true, &fileServiceConfig{Enabled: true}
		}
	}
	return answer(response, firstFault(refusal, c.guard.Require(ctx, request.Cluster, "System.Read")))
}

// FileService is a cluster and its vSAN datastore, by their IDs.
type FileService struct{ Cluster, Datastore string }

// EnableFileService also makes the datastore one of the cluster's.
func (s *Store) EnableFileService(_ context.Context, request FileService) (Nothing, error) {
	cluster, noCluster := lookUp[*simulator.ClusterComputeResource](s, reference{Type: "ClusterComputeResource", Value: request.Cluster})
	datastore, noDatastore := s.datastore(request.Datastore)
	if refusal := firstFault(noCluster, noDatastore); refusal != nil {
		return Nothing{}, asError(refusal)
	}
	if !isVSAN(datastore) {
		return Nothing{}, errors.New("only vSAN has a file service")
	}
	s.cns.fileServices[datastore.Summary.Url] = cluster.Self
	if !slices.Contains(cluster.Datastore, datastore.Self) {
		s.update(cluster, assign("datastore", append(slices.Clone(cluster.Datastore), datastore.Self)))
	}
	return Nothing{}, nil
}

func (s *Store) createShare(spec cns.CnsVolumeCreateSpec, megabytes int64, result *cns.CnsVolumeCreateResult) (*volume, fault) {
	details, ok := spec.CreateSpec.(*cns.CnsVSANFileCreateSpec)
	if !ok || megabytes < 1 {
		return nil, &types.InvalidArgument{InvalidProperty: "createSpec"}
	}
	for _, permission := range details.Permission {
		if permission.Ips == "" || !slices.Contains([]string{"READ_WRITE", "READ_ONLY", "NO_ACCESS"}, string(permission.Permissions)) {
			return nil, &types.InvalidArgument{InvalidProperty: "permission"}
		}
	}
	needs, refusal := s.withProfile(Disk{Type: types.VirtualDiskTypeThin}, spec.Profile)
	if refusal != nil {
		return nil, refusal
	}
	datastore, refusal := s.place(spec.Datastores, needs, func(candidate *simulator.Datastore) bool {
		_, hasService := s.cns.fileServices[candidate.Summary.Url]
		return hasService
	}, result)
	if refusal != nil {
		return nil, refusal
	}
	share := &volume{
		id: sharePrefix + randomUUID(), megabytes: megabytes, datastore: datastore, policy: s.policyNamed(needs.Policy),
		server: s.habits.FileServer, permissions: details.Permission,
	}
	s.cns.shares[share.id] = share
	return share, nil
}

func (s *Store) registerShare(id string) (*volume, fault) {
	share := s.cns.shares[id]
	switch {
	case share == nil:
		return nil, &types.NotFound{}
	case s.cns.find(id) != nil:
		return nil, alreadyRegistered(id)
	}
	share.owners, share.entities = nil, nil
	return share, nil
}

// accessPoints has NFS 3 first, as vCenter does, so a client has to go by the key.
func (v *volume) accessPoints() []types.KeyValue {
	uuid := strings.TrimPrefix(v.id, sharePrefix)
	return []types.KeyValue{
		{Key: "NFSv3", Value: v.server + ":/" + uuid},
		{Key: "NFSv4.1", Value: v.server + ":/vsanfs/" + uuid},
	}
}
