package access

import (
	"cmp"
	"net/url"

	"github.com/vmware/govmomi/vim25/types"
)

const configure = "VirtualMachine.Config."

// needsInProse gives what depends on a call's arguments, which the API reference has only in its text.
func (g *Guard) needsInProse(request any) []need {
	manage := func(datacenter *reference, file string) []need {
		return g.onDatastore(datacenter, file, fileManagement)
	}
	switch call := request.(type) {
	case *types.MakeDirectory:
		return manage(call.Datacenter, call.Name)
	case *types.RelocateVM_Task:
		if call.Spec.Datastore != nil {
			return []need{{*call.Spec.Datastore, allocateSpace}}
		}
		if call.Spec.Disk != nil {
			return []need{{call.Spec.Disk[0].Datastore, allocateSpace}, {call.This, "Resource.HotMigrate"}}
		}
	case *types.CreateVirtualDisk_Task:
		return manage(call.Datacenter, call.Name)
	case *types.DeleteVirtualDisk_Task:
		return manage(call.Datacenter, call.Name)
	case *types.ExtendVirtualDisk_Task:
		return manage(call.Datacenter, call.Name)
	case *types.QueryVirtualDiskUuid:
		return manage(call.Datacenter, call.Name)
	case *types.SetVirtualDiskUuid:
		return manage(call.Datacenter, call.Name)
	case *types.CopyVirtualDisk_Task:
		destination := manage(cmp.Or(call.DestDatacenter, call.SourceDatacenter), call.DestName)
		return append(manage(call.SourceDatacenter, call.SourceName), destination...)
	case *types.MoveVirtualDisk_Task:
		destination := manage(cmp.Or(call.DestDatacenter, call.SourceDatacenter), call.DestName)
		return append(manage(call.SourceDatacenter, call.SourceName), destination...)
	case *types.RegisterDisk:
		if address, err := url.Parse(call.Path); err == nil {
			return manage(g.fileAt(address))
		}
	case *types.SearchDatastore_Task:
		return g.onDatastore(g.datacenterOf(call.This), call.DatastorePath, browse)
	case *types.ListVStorageObject:
		return []need{{call.Datastore, browse}}
	case *types.RetrieveVStorageObject:
		return g.toReadDisks(call.Datastore)
	case *types.RetrieveSnapshotInfo:
		return g.toReadDisks(call.Datastore)
	case *types.RetrieveVStorageObjectAssociations:
		var needs []need
		for _, disk := range call.Ids {
			needs = append(needs, g.toReadDisks(disk.Datastore)...)
		}
		return needs
	case *types.CreateDisk_Task:
		return []need{{datastoreIn(call.Spec.BackingSpec), fileManagement}}
	case *types.CloneVStorageObject_Task:
		return []need{{call.Datastore, fileManagement}, {datastoreIn(call.Spec.BackingSpec), fileManagement}}
	case *types.RelocateVStorageObject_Task:
		return []need{{call.Datastore, fileManagement}, {datastoreIn(call.Spec.BackingSpec), fileManagement}}
	case *types.ExtendDisk_Task:
		return []need{{call.Datastore, fileManagement}}
	case *types.UpdateVStorageObjectPolicy_Task:
		return []need{{call.Datastore, fileManagement}}
	case *types.VStorageObjectCreateSnapshot_Task:
		return []need{{call.Datastore, fileManagement}}
	case *types.DeleteSnapshot_Task:
		return []need{{call.Datastore, fileManagement}}
	case *types.CreateDiskFromSnapshot_Task:
		return []need{{call.Datastore, fileManagement}}
	case *types.Destroy_Task:
		if call.This.Type == "VirtualMachine" {
			return []need{{call.This, "VirtualMachine.Inventory.Delete"}}
		}
	case *types.CreateVM_Task:
		return g.needsToCreate(call.This, call.Config)
	case *types.ReconfigVM_Task:
		return g.needsToReconfigure(call.This, call.Spec)
	}
	return nil
}

// toReadDisks takes either of two privileges: the API reference names the first, and VMware's roles for its
// CSI driver, which makes these calls, have only the second.
func (g *Guard) toReadDisks(datastore reference) []need {
	if g.check([]need{{datastore, fileManagement}}) == nil {
		return nil
	}
	return []need{{datastore, browse}}
}

func datastoreIn(backing types.BaseVslmCreateSpecBackingSpec) reference {
	if backing == nil {
		return reference{}
	}
	return backing.GetVslmCreateSpecBackingSpec().Datastore
}

// needsToCreate asks nothing for controllers, which come with the privilege to create the VM.
func (g *Guard) needsToCreate(folder reference, spec types.VirtualMachineConfigSpec) (needs []need) {
	if spec.Files != nil {
		needs = g.onDatastore(g.datacenterOf(folder), spec.Files.VmPathName, allocateSpace)
	}
	if spec.ExtraConfig != nil {
		needs = append(needs, need{folder, configure + "AdvancedConfig"})
	}
	for _, each := range spec.DeviceChange {
		change := each.GetVirtualDeviceConfigSpec()
		if _, isDisk := change.Device.(*types.VirtualDisk); isDisk {
			needs = append(needs, g.needsForDevice(folder, change)...)
		}
	}
	return needs
}

func (g *Guard) needsToReconfigure(vm reference, spec types.VirtualMachineConfigSpec) []need {
	needs := []need{{vm, view}}
	add := func(applies bool, privilege string) {
		if applies {
			needs = append(needs, need{vm, configure + privilege})
		}
	}
	add(spec.Name != "", "Rename")
	add(spec.Annotation != "", "Annotation")
	add(spec.ExtraConfig != nil, "AdvancedConfig")
	add(spec.Flags != nil || spec.BootOptions != nil || spec.VmProfile != nil, "Settings")
	for _, each := range spec.DeviceChange {
		change := each.GetVirtualDeviceConfigSpec()
		needs = append(needs, g.needsForDevice(vm, change)...)
		// The reference is silent on this one, but the in-tree provider's users met it.
		add(change.Profile != nil, "Settings")
	}
	return needs
}

// needsForDevice takes every edit of a disk for a growth, which is the only edit that the bed's storage knows.
func (g *Guard) needsForDevice(owner reference, change *types.VirtualDeviceConfigSpec) []need {
	disk, isDisk := change.Device.(*types.VirtualDisk)
	on := func(privilege string) need { return need{owner, configure + privilege} }
	edits := change.Operation == types.VirtualDeviceConfigSpecOperationEdit
	switch {
	case edits && !isDisk:
		return []need{on("EditDevice")}
	case !isDisk:
		return []need{on("AddRemoveDevice")}
	case edits:
		return append(g.spaceFor(owner, disk), on("DiskExtend"), on("EditDevice"))
	case change.Operation == types.VirtualDeviceConfigSpecOperationRemove:
		return []need{on("RemoveDisk")}
	case change.FileOperation == "":
		return []need{on("AddExistingDisk")}
	}
	return append(g.spaceFor(owner, disk), on("AddNewDisk"))
}

func (g *Guard) spaceFor(owner reference, disk *types.VirtualDisk) []need {
	backing, ok := disk.Backing.(types.BaseVirtualDeviceFileBackingInfo)
	if !ok {
		return nil
	}
	return g.onDatastore(g.datacenterOf(owner), backing.GetVirtualDeviceFileBackingInfo().FileName, allocateSpace)
}
