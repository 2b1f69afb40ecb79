package storage

import (
	"context"
	"slices"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

type mountState string

const (
	mounted   mountState = "mounted"
	unmounted mountState = "unmounted"
	readOnly  mountState = "readOnly"
	// unreachable is mounted, but with all paths down.
	unreachable mountState = "unreachable"
	absent      mountState = "absent"
)

// DatastoreChange leaves alone what it does not name.
type DatastoreChange struct {
	Datastore     string
	FreeBytes     *int64
	Accessible    *bool
	InMaintenance *bool
	Suspended     *bool
}

// MountChange is one host's view of a datastore.
type MountChange struct {
	Datastore, Host string
	State           mountState
}

// ChangeDatastore changes a datastore's summary.
func (s *Store) ChangeDatastore(_ context.Context, change DatastoreChange) (Nothing, error) {
	datastore, refusal := s.datastore(change.Datastore)
	if refusal != nil {
		return Nothing{}, asError(refusal)
	}
	if change.FreeBytes != nil {
		s.takeSpace(datastore, datastore.Summary.FreeSpace-*change.FreeBytes)
	}
	if change.Accessible != nil {
		s.update(datastore, assign("summary.accessible", *change.Accessible))
	}
	if change.InMaintenance != nil {
		mode := types.DatastoreSummaryMaintenanceModeStateNormal
		if *change.InMaintenance {
			mode = types.DatastoreSummaryMaintenanceModeStateInMaintenance
		}
		s.update(datastore, assign("summary.maintenanceMode", string(mode)))
	}
	if change.Suspended != nil {
		s.update(datastore, assign("customValue", suspensionMark(*change.Suspended)))
	}
	return Nothing{}, nil
}

// suspensionMark is the custom attribute with which VMware's CNS manager stops new volumes on a datastore.
func suspensionMark(suspended bool) []types.BaseCustomFieldValue {
	mark := &types.CustomFieldStringValue{CustomFieldValue: types.CustomFieldValue{Key: 101}}
	if suspended {
		mark.Value = "cns.vmware.com/datastoreSuspended"
	}
	return []types.BaseCustomFieldValue{mark}
}

// ChangeMount also adds a host that did not know the datastore.
func (s *Store) ChangeMount(_ context.Context, change MountChange) (Nothing, error) {
	datastore, refusal := s.datastore(change.Datastore)
	if refusal != nil {
		return Nothing{}, asError(refusal)
	}
	hosts, err := s.hostsNamed(s.datacenterOf(datastore), &[]string{change.Host})
	if err == nil {
		s.setMount(datastore, hosts[0], change.State)
	}
	return Nothing{}, err
}

// FillStockDatastores leaves no space on the simulator's own datastores, which it cannot do without.
func (s *Store) FillStockDatastores(context.Context, Nothing) (Nothing, error) {
	for _, datastore := range s.datastores() {
		if !strings.HasPrefix(datastore.Summary.Url, urlScheme) {
			s.takeSpace(datastore, datastore.Summary.FreeSpace)
		}
	}
	return Nothing{}, nil
}

// takeSpace reaches each of this vCenter's datastores on the same storage.
func (s *Store) takeSpace(from *simulator.Datastore, bytes int64) {
	for _, datastore := range s.datastores() {
		if bytes != 0 && datastore.Summary.Url == from.Summary.Url {
			free := datastore.Summary.FreeSpace - bytes
			// The simulator cannot assign a path inside a subtype of DatastoreInfo.
			s.withLock(datastore, func() { datastore.Info.GetDatastoreInfo().FreeSpace = free })
			s.update(datastore, assign("summary.freeSpace", free))
		}
	}
}

func (s *Store) setMount(datastore *simulator.Datastore, host *simulator.HostSystem, state mountState) {
	mounts := slices.DeleteFunc(slices.Clone(datastore.Host), func(mount types.DatastoreHostMount) bool {
		return mount.Key == host.Self
	})
	known := slices.DeleteFunc(slices.Clone(host.Datastore), func(each reference) bool { return each == datastore.Self })
	if state != absent {
		mounts = append(mounts, types.DatastoreHostMount{Key: host.Self, MountInfo: mountInfo(datastore, state)})
		known = append(known, datastore.Self)
	}
	s.update(datastore, assign("host", mounts), assign("summary.multipleHostAccess", len(mounts) > 1))
	s.update(host, assign("datastore", known))
}

func mountInfo(datastore *simulator.Datastore, state mountState) types.HostMountInfo {
	info := types.HostMountInfo{
		Path:       strings.TrimSuffix(mountPoint(datastore), "/"),
		AccessMode: string(types.HostMountModeReadWrite),
		Mounted:    new(state != unmounted),
		Accessible: new(state != unmounted && state != unreachable),
	}
	if state == readOnly {
		info.AccessMode = string(types.HostMountModeReadOnly)
	}
	return info
}

// isMounted tells whether the host can write to the datastore.
func isMounted(datastore *simulator.Datastore, host *simulator.HostSystem) bool {
	return slices.ContainsFunc(datastore.Host, func(mount types.DatastoreHostMount) bool {
		info := mount.MountInfo
		return mount.Key == host.Self && isSet(info.Accessible) && info.AccessMode == string(types.HostMountModeReadWrite)
	})
}

func (s *Store) accessibleDatastore(wanted reference) (*simulator.Datastore, fault) {
	datastore, refusal := s.datastore(wanted.Value)
	if refusal != nil {
		return nil, refusal
	}
	return datastore, checkAccessible(datastore)
}
