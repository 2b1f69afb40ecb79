package storage

import (
	"path"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

func (e *endpoint) CreateVMTask(ctx *simulator.Context, request *types.CreateVM_Task) soap.HasFault {
	task := e.startTask(ctx, request, func() (any, fault) { return e.createVM(ctx, *request) })
	return &methods.CreateVM_TaskBody{Res: &types.CreateVM_TaskResponse{Returnval: task}}
}

func (s *Store) createVM(ctx *simulator.Context, request types.CreateVM_Task) (any, fault) {
	folder, refusal := lookUp[*simulator.Folder](s, request.This)
	if refusal != nil {
		return nil, refusal
	}
	planned, refusal := s.planVM(folder, request)
	if refusal != nil {
		return nil, refusal
	}

	stock := s.registry.Get(planned.host.Datastore[0]).(*simulator.Datastore)
	request.Host, request.Config.DeviceChange = &planned.host.Self, nil
	request.Config.Files = &types.VirtualMachineFileInfo{VmPathName: "[" + stock.Name + "]"}
	created, refusal := s.awaitStock(folder.CreateVMTask(ctx, &request).(*methods.CreateVM_TaskBody).Res.Returnval)
	if refusal != nil {
		planned.abandon()
		return nil, refusal
	}

	vm := s.registry.Get(created.(reference)).(*simulator.VirtualMachine)
	s.setDevices(vm, append(s.devicesOf(vm), planned.devices...),
		assign("config.files.vmPathName", planned.vmx), assign("summary.config.vmPathName", planned.vmx))
	return created, nil
}

func (s *Store) planVM(folder *simulator.Folder, request types.CreateVM_Task) (*draft, fault) {
	config := request.Config
	if namesake := s.childNamed(folder, &folder.ChildEntity, config.Name); namesake != nil {
		return nil, &types.DuplicateName{Name: config.Name, Object: namesake.Reference()}
	}
	if config.Files == nil {
		return nil, &types.InvalidVmConfig{Property: "configSpec.files.vmPathName"}
	}
	vmx, refusal := s.locate(s.datacenterOf(folder), config.Files.VmPathName)
	if refusal != nil {
		return nil, refusal
	}
	if vmx.isTop() {
		vmx = vmx.child(config.Name)
	}
	if path.Ext(vmx.path) != ".vmx" {
		vmx = vmx.child(config.Name + ".vmx")
	}
	host, refusal := s.hostFor(request, vmx.datastore)
	if refusal != nil {
		return nil, refusal
	}
	planned := &draft{store: s, host: host, vmx: vmx.String()}
	return planned, planned.apply(config.DeviceChange)
}

// hostFor picks a host of the request's pool that mounts the datastore.
func (s *Store) hostFor(request types.CreateVM_Task, home *simulator.Datastore) (*simulator.HostSystem, fault) {
	pool, refusal := lookUp[*simulator.ResourcePool](s, request.Pool)
	if refusal != nil {
		return nil, refusal
	}
	refusal = &types.InvalidArgument{InvalidProperty: "host"}
	for _, host := range all[*simulator.HostSystem](s, "HostSystem") {
		if *host.Parent != pool.Owner || request.Host != nil && request.Host.Value != host.Self.Value {
			continue
		}
		if isMounted(home, host) {
			return host, nil
		}
		refusal = &types.InvalidDatastore{Datastore: &home.Self, Name: home.Name}
	}
	return nil, refusal
}
