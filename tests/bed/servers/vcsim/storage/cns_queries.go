package storage

import (
	"slices"
	"strings"

	cns "github.com/vmware/govmomi/cns/types"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	defaultPage = 100
	largestPage = 1000
)

// fields fills in each part of a volume that a selection can name.
var fields = map[string]func(*volume, *listedVolume){
	"VOLUME_NAME":            func(v *volume, listed *listedVolume) { listed.Name = v.name },
	"VOLUME_TYPE":            func(v *volume, listed *listedVolume) { listed.VolumeType = v.kind() },
	"VOLUME_METADATA":        func(v *volume, listed *listedVolume) { listed.Metadata = v.metadata() },
	"BACKING_OBJECT_DETAILS": func(v *volume, listed *listedVolume) { listed.Backing = v.backing() },
	"DATASTORE_URL":          func(v *volume, listed *listedVolume) { listed.DatastoreURL = v.datastore.Summary.Url },
	"POLICY_ID":              func(v *volume, listed *listedVolume) { listed.PolicyID = v.policy.id },
	"COMPLIANCE_STATUS": func(v *volume, listed *listedVolume) {
		listed.Compliance = either(v.policy.allows(v.datastore), "compliant", "nonCompliant")
	},
	"DATASTORE_ACCESSIBILITY_STATUS": func(v *volume, listed *listedVolume) {
		listed.Accessibility = either(v.datastore.Summary.Accessible, "accessible", "notAccessible")
	},
	"HEALTH_STATUS": func(v *volume, listed *listedVolume) {
		listed.Health = either(v.datastore.Summary.Accessible, "green", "red")
	},
}

func (m *volumeManager) CnsQueryVolume(request *CnsQueryVolume) soap.HasFault {
	result, refusal := m.queryPage(request.Filter, &request.Selection)
	return answer(CnsQueryVolumeResponse{result}, refusal)
}

func (m *volumeManager) CnsQueryAllVolume(request *cns.CnsQueryAllVolume) soap.HasFault {
	volumes, refusal := m.query(request.Filter, request.Selection.Names)
	count := int64(len(volumes))
	return answer(CnsQueryAllVolumeResponse{queryResult{volumes, cursor{count, count, count}}}, refusal)
}

func (m *volumeManager) CnsQueryAsync(ctx *simulator.Context, request *cns.CnsQueryAsync) soap.HasFault {
	task, refusal := m.startQuery(ctx, "CnsQueryAsync", func() (any, fault) {
		result, refusal := m.queryPage(request.Filter, request.Selection)
		return batchOf(&CnsAsyncQueryResult{QueryResult: result}), refusal
	})
	return answer(cns.CnsQueryAsyncResponse{Returnval: task}, refusal)
}

func (m *volumeManager) CnsQueryVolumeInfo(ctx *simulator.Context, request *cns.CnsQueryVolumeInfo) soap.HasFault {
	task, refusal := m.startQuery(ctx, "CnsQueryVolumeInfo", func() (any, fault) {
		var entries []entry
		for _, id := range request.VolumeIds {
			result := new(cns.CnsQueryVolumeInfoResult)
			_, disk, refusal := m.openBlockVolume(id.Id)
			if result.VolumeId, result.Fault = id, localized(refusal); refusal == nil {
				result.VolumeInfo = &cns.CnsBlockVolumeInfo{VStorageObject: m.storageObject(disk)}
			}
			entries = append(entries, result)
		}
		return batchOf(entries...), nil
	})
	return answer(cns.CnsQueryVolumeInfoResponse{Returnval: task}, refusal)
}

// startQuery puts a failure that is not for the SOAP reply into the task's error.
func (s *Store) startQuery(ctx *simulator.Context, method string, run func() (any, fault)) (reference, fault) {
	failure := s.nextFailure(method)
	if refusal := failure.at(inSOAP, ""); refusal != nil {
		return reference{}, refusal
	}
	return s.startQueued(ctx, method, s.content().RootFolder, reference{}, func() (any, fault) {
		if refusal := firstFault(failure.at(inTask, ""), failure.at(inEntry, "")); refusal != nil {
			return nil, refusal
		}
		return run()
	}), nil
}

// queryPage gives all fields unless some are selected.
func (s *Store) queryPage(filter cns.CnsQueryFilter, selection *cns.CnsQuerySelection) (queryResult, fault) {
	var selected []string
	for name := range fields {
		selected = append(selected, name)
	}
	if selection != nil && len(selection.Names) > 0 {
		selected = selection.Names
	}
	volumes, refusal := s.query(filter, selected)
	volumes, next, badCursor := pageOf(volumes, filter.Cursor)
	return queryResult{volumes, next}, firstFault(refusal, badCursor)
}

// pageOf also gives the cursor for the next page.
func pageOf[T any](all []T, wanted *cns.CnsCursor) ([]T, cursor, fault) {
	if wanted == nil {
		wanted = &cns.CnsCursor{Limit: defaultPage}
	}
	if wanted.Offset < 0 || wanted.Limit < 1 {
		return nil, cursor{}, &types.InvalidArgument{InvalidProperty: "cursor"}
	}
	total, limit := int64(len(all)), min(wanted.Limit, largestPage)
	start := min(wanted.Offset, total)
	end := min(start+limit, total)
	return all[start:end], cursor{end, limit, total}, nil
}

func (s *Store) query(filter cns.CnsQueryFilter, selected []string) (volumes []listedVolume, _ fault) {
	if len(filter.VolumeIds) > largestPage {
		return nil, &types.InvalidArgument{InvalidProperty: "volumeIds"}
	}
	if slices.ContainsFunc(selected, func(name string) bool { return fields[name] == nil }) {
		return nil, &types.InvalidArgument{InvalidProperty: "selection"}
	}
	for _, row := range s.cns.volumes {
		if !row.lagging && row.matches(filter) {
			listed := listedVolume{VolumeID: volumeID(row.id)}
			for _, name := range selected {
				fields[name](row, &listed)
			}
			volumes = append(volumes, listed)
		}
	}
	return volumes, nil
}

// matches takes an empty list for no condition, so an empty filter matches all of vCenter.
func (v *volume) matches(filter cns.CnsQueryFilter) bool {
	isOwner := func(id string) bool {
		return slices.ContainsFunc(v.owners, func(owner cns.CnsContainerCluster) bool { return owner.ClusterId == id })
	}
	hasLabel := func(label types.KeyValue) bool {
		return slices.ContainsFunc(v.entities, func(entity cns.CnsKubernetesEntityMetadata) bool {
			return slices.Contains(entity.Labels, label)
		})
	}
	return admits(filter.VolumeIds, func(id cns.CnsVolumeId) bool { return id.Id == v.id }) &&
		admits(filter.Names, func(name string) bool { return name == v.name }) &&
		admits(filter.Datastores, func(datastore reference) bool { return datastore == v.datastore.Self }) &&
		admits(filter.ContainerClusterIds, isOwner) && admits(filter.Labels, hasLabel) &&
		(filter.StoragePolicyId == "" || filter.StoragePolicyId == v.policy.id)
}

func admits[T any](wanted []T, fits func(T) bool) bool {
	return len(wanted) == 0 || slices.ContainsFunc(wanted, fits)
}

func (v *volume) kind() string {
	return either(v.isShare(), fileType, blockType)
}

func (v *volume) metadata() *cns.CnsVolumeMetadata {
	metadata := &cns.CnsVolumeMetadata{ContainerClusterArray: v.owners}
	if len(v.owners) > 0 {
		metadata.ContainerCluster = v.owners[0]
	}
	for _, entity := range v.entities {
		metadata.EntityMetadata = append(metadata.EntityMetadata, &entity)
	}
	return metadata
}

func (v *volume) backing() cns.BaseCnsBackingObjectDetails {
	size := cns.CnsBackingObjectDetails{CapacityInMb: v.megabytes}
	if !v.isShare() {
		return &cns.CnsBlockBackingDetails{CnsBackingObjectDetails: size, BackingDiskId: v.id, BackingDiskPath: v.path}
	}
	return &cns.CnsVsanFileShareBackingDetails{
		CnsFileBackingDetails: cns.CnsFileBackingDetails{CnsBackingObjectDetails: size, BackingFileId: v.id},
		Name:                  strings.TrimPrefix(v.id, sharePrefix),
		AccessPoints:          v.accessPoints(),
	}
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
