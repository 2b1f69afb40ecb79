// Package access holds the account to its privileges, which the simulator never looks at.
//
// The account is an administrator until a test restricts it. The control API is never restricted.
package access

import (
	"slices"
	"sync"

	"github.com/vmware/govmomi/pbm"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

type (
	reference = types.ManagedObjectReference
	fault     = types.BaseMethodFault
)

// Guard knows the account's permissions in one vCenter. It takes no managed object's lock, so its own
// lock can be taken at any time.
type Guard struct {
	registry *simulator.Registry
	root     reference
	lock     sync.RWMutex
	// table is nil while the account is an administrator.
	table *table
	role  Role
	// changed has the permissions that a test has put in the place of the role's.
	changed map[reference]permission
}

// New must come before the service starts, because only the first registry for a path can have a handler.
func New(service *simulator.Service) *Guard {
	g := &Guard{registry: service.Context.Map, changed: map[reference]permission{}}
	g.root = g.registry.Get(vim25.ServiceInstance).(*simulator.ServiceInstance).Content.RootFolder
	if g.registry.IsVPX() {
		g.completeAdministrator()
		policies := simulator.NewRegistry()
		policies.Namespace, policies.Path, policies.Cookie = pbm.Namespace, pbm.Path, simulator.SOAPCookie
		policies.Handler = func(ctx *simulator.Context, method *simulator.Method) (mo.Reference, fault) {
			if !g.restricts(ctx) {
				return nil, nil
			}
			return nil, g.checkCall(pbm.Namespace, method)
		}
		service.RegisterSDK(policies)
	}
	return g
}

// completeAdministrator adds privileges that are newer than the simulator's list.
func (g *Guard) completeAdministrator() {
	content := g.registry.Get(vim25.ServiceInstance).(*simulator.ServiceInstance).Content
	roles := g.registry.Get(*content.AuthorizationManager).(*simulator.AuthorizationManager).RoleList
	for index, role := range roles {
		if role.Name == "Admin" {
			roles[index].Privilege = slices.Concat(role.Privilege, []string{"Cns.Searchable", "StorageProfile.View"})
		}
	}
}

// Intercept must come after every other handler is installed, so that none of them sees a refused call.
func (g *Guard) Intercept() {
	earlier, own := g.registry.Handler, &endpoint{g}
	g.registry.Handler = func(ctx *simulator.Context, method *simulator.Method) (mo.Reference, fault) {
		if !g.restricts(ctx) {
			return earlier(ctx, method)
		}
		if refusal := g.checkCall(g.registry.Namespace, method); refusal != nil {
			return nil, refusal
		}
		handler, refusal := earlier(ctx, method)
		if refusal != nil || !own.answers(ctx, method) {
			return handler, refusal
		}
		// The simulator prefers any object that This names. The body keeps the true receiver.
		method.This = own.Reference()
		return own, nil
	}
}

// Require is for calls whose needs only the storage knows, such as the datastore of a volume.
func (g *Guard) Require(ctx *simulator.Context, object reference, privileges ...string) fault {
	if !g.restricts(ctx) {
		return nil
	}
	g.lock.RLock()
	defer g.lock.RUnlock()
	for _, privilege := range privileges {
		if refusal := g.check([]need{{object, privilege}}); refusal != nil {
			return refusal
		}
	}
	return nil
}

// restricts leaves out callers without a login, and the control API, whose client has no user.
func (g *Guard) restricts(ctx *simulator.Context) bool {
	return ctx.Session != nil && ctx.Session.UserName != "" && g.isRestricted()
}

func (g *Guard) isRestricted() bool {
	g.lock.RLock()
	defer g.lock.RUnlock()
	return g.table != nil
}

// need is one privilege on one object.
type need struct {
	object    reference
	privilege string
}

func (n need) refusal() *types.NoPermission {
	return &types.NoPermission{Object: &n.object, PrivilegeId: n.privilege}
}

func (g *Guard) checkCall(namespace string, method *simulator.Method) fault {
	g.lock.RLock()
	defer g.lock.RUnlock()
	return g.check(append(g.table.needsOf(namespace, method), g.needsInProse(method.Body)...))
}

// check refuses the first need that is not met. An object that does not exist is left to the simulator.
func (g *Guard) check(needs []need) fault {
	for _, wanted := range needs {
		if entity := g.entityBehind(wanted.object); entity != nil && !g.holds(entity, wanted.privilege) {
			return need{entity.Reference(), wanted.privilege}.refusal()
		}
	}
	return nil
}
