package access

import (
	"slices"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
)

const (
	anonymous = "System.Anonymous"
	view      = "System.View"
	read      = "System.Read"
)

// Role is what the account holds beyond Read-only on each kind of object, also on those made later.
type Role struct {
	Root, Datacenters, Datastores, VMs, VMFolders, Pools, Clusters []string
	// A VM whose name begins with CarrierPrefix has no permission of its own, and so inherits.
	CarrierPrefix string
}

// permission is a role on one object. It hides whatever the object would inherit.
type permission struct {
	privileges []string
	propagates bool
}

// withReadOnly adds the privileges that vCenter puts into every role.
func withReadOnly(privileges []string) []string {
	return append([]string{anonymous, view, read}, privileges...)
}

func (g *Guard) permissionOn(entity mo.Entity) (permission, bool) {
	if changed, ok := g.changed[entity.Reference()]; ok {
		return changed, true
	}
	parent := entity.Entity().Parent
	if parent == nil {
		return permission{withReadOnly(g.role.Root), false}, true
	}
	switch entity := entity.(type) {
	case *simulator.Datacenter:
		return permission{withReadOnly(g.role.Datacenters), false}, true
	case *simulator.Datastore:
		return permission{withReadOnly(g.role.Datastores), false}, true
	case *simulator.VirtualMachine:
		return permission{withReadOnly(g.role.VMs), false}, !strings.HasPrefix(entity.Name, g.role.CarrierPrefix)
	case *simulator.ClusterComputeResource:
		return permission{withReadOnly(g.role.Clusters), true}, len(g.role.Clusters) > 0
	case *simulator.ResourcePool:
		return permission{withReadOnly(g.role.Pools), true}, parent.Type != "ResourcePool"
	case *simulator.Folder:
		if slices.Contains(entity.ChildType, "VirtualMachine") {
			return permission{withReadOnly(g.role.VMFolders), true}, parent.Type == "Datacenter"
		}
		isAboveDatacenters := slices.Contains(entity.ChildType, "Datacenter")
		return permission{withReadOnly(nil), true}, isAboveDatacenters || parent.Type == "Datacenter"
	}
	return permission{}, false
}

// privilegesOn takes the nearest permission that reaches the entity. A VM inherits from its pool too.
func (g *Guard) privilegesOn(entity mo.Entity) []string {
	if own, ok := g.permissionOn(entity); ok {
		return own.privileges
	}
	inherited := g.handedDownBy(entity.Entity().Parent)
	if vm, ok := entity.(*simulator.VirtualMachine); ok {
		return slices.Concat(inherited, g.handedDownBy(vm.ResourcePool))
	}
	return inherited
}

func (g *Guard) handedDownBy(ancestor *reference) []string {
	if ancestor == nil {
		return nil
	}
	entity, ok := g.registry.Get(*ancestor).(mo.Entity)
	if !ok {
		return nil
	}
	if own, ok := g.permissionOn(entity); ok && own.propagates {
		return own.privileges
	}
	return g.handedDownBy(entity.Entity().Parent)
}

// holds lets anyone who can log in see the root folder, as vCenter does.
func (g *Guard) holds(entity mo.Entity, privilege string) bool {
	return privilege == anonymous || privilege == view && entity.Entity().Parent == nil ||
		slices.Contains(g.privilegesOn(entity), privilege)
}

// entityBehind gives the entity whose permissions count for an object. For the server's managers, and so
// for their tasks, that is the root folder. It gives nil for what is gone or belongs to a session.
func (g *Guard) entityBehind(object reference) mo.Entity {
	if strings.HasPrefix(object.Type, "Pbm") || strings.HasSuffix(object.Type, "Manager") {
		return g.registry.Get(g.root).(mo.Entity)
	}
	if object.Type == "HostDatastoreBrowser" {
		for _, datastore := range g.registry.All("Datastore") {
			if datastore.(*simulator.Datastore).Browser == object {
				return datastore
			}
		}
	}
	switch found := g.registry.Get(object).(type) {
	case *simulator.Task:
		if found.Info.Entity != nil {
			return g.entityBehind(*found.Info.Entity)
		}
	case mo.Entity:
		return found
	}
	return nil
}
