package access

import (
	"context"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// endpoint answers the methods whose replies depend on the account's privileges.
type endpoint struct{ guard *Guard }

func (*endpoint) Reference() reference {
	return reference{Type: "Guard", Value: "guard"}
}

// Lock does nothing. The simulator would otherwise make every caller queue behind a pending wait.
func (*endpoint) Lock()   {}
func (*endpoint) Unlock() {}

func (*endpoint) answers(ctx *simulator.Context, method *simulator.Method) bool {
	switch method.Name {
	case "RetrievePropertiesEx", "ContinueRetrievePropertiesEx", "WaitForUpdatesEx":
		// The collector travels with the call, because another call may destroy it meanwhile.
		collector, ok := ctx.Session.Get(method.This).(propertyCollector)
		if ok {
			ctx.Context = context.WithValue(ctx.Context, collectorKey{}, collector)
		}
		return ok
	case "HasPrivilegeOnEntities", "HasUserPrivilegeOnEntities", "FetchUserPrivilegeOnEntities":
		return true
	}
	return false
}

type collectorKey struct{}

// propertyCollector is the simulator's, or the bed's own for a list view.
type propertyCollector interface {
	RetrievePropertiesEx(*simulator.Context, *types.RetrievePropertiesEx) soap.HasFault
	ContinueRetrievePropertiesEx(*simulator.Context, *types.ContinueRetrievePropertiesEx) soap.HasFault
	WaitForUpdatesEx(*simulator.Context, *types.WaitForUpdatesEx) soap.HasFault
}

func collectorOf(ctx *simulator.Context) propertyCollector {
	return ctx.Value(collectorKey{}).(propertyCollector)
}

func (e *endpoint) HasPrivilegeOnEntities(request *types.HasPrivilegeOnEntities) soap.HasFault {
	reply := types.HasPrivilegeOnEntitiesResponse{Returnval: e.availability(request.Entity, request.PrivId)}
	return &methods.HasPrivilegeOnEntitiesBody{Res: &reply}
}

// HasUserPrivilegeOnEntities answers for the account whichever user is named, since there is no other.
func (e *endpoint) HasUserPrivilegeOnEntities(request *types.HasUserPrivilegeOnEntities) soap.HasFault {
	reply := types.HasUserPrivilegeOnEntitiesResponse{Returnval: e.availability(request.Entities, request.PrivId)}
	return &methods.HasUserPrivilegeOnEntitiesBody{Res: &reply}
}

func (e *endpoint) FetchUserPrivilegeOnEntities(request *types.FetchUserPrivilegeOnEntities) soap.HasFault {
	e.guard.lock.RLock()
	defer e.guard.lock.RUnlock()
	reply := new(types.FetchUserPrivilegeOnEntitiesResponse)
	for _, object := range request.Entities {
		entity := e.guard.entityBehind(object)
		if entity == nil {
			return &methods.FetchUserPrivilegeOnEntitiesBody{Fault_: simulator.Fault("", &types.ManagedObjectNotFound{Obj: object})}
		}
		reply.Returnval = append(reply.Returnval, types.UserPrivilegeResult{Entity: object, Privileges: e.guard.privilegesOn(entity)})
	}
	return &methods.FetchUserPrivilegeOnEntitiesBody{Res: reply}
}

func (e *endpoint) availability(entities []reference, privileges []string) (answers []types.EntityPrivilege) {
	e.guard.lock.RLock()
	defer e.guard.lock.RUnlock()
	for _, entity := range entities {
		answer := types.EntityPrivilege{Entity: entity}
		for _, privilege := range privileges {
			answer.PrivAvailability = append(answer.PrivAvailability, types.PrivilegeAvailability{
				PrivId:    privilege,
				IsGranted: e.guard.check([]need{{entity, privilege}}) == nil,
			})
		}
		answers = append(answers, answer)
	}
	return answers
}

func (e *endpoint) RetrievePropertiesEx(ctx *simulator.Context, request *types.RetrievePropertiesEx) soap.HasFault {
	body := collectorOf(ctx).RetrievePropertiesEx(ctx, request).(*methods.RetrievePropertiesExBody)
	if body.Res != nil && body.Res.Returnval != nil {
		e.guard.censorPage(body.Res.Returnval, func(object reference) bool {
			return slices.ContainsFunc(request.SpecSet, func(spec types.PropertyFilterSpec) bool {
				return slices.ContainsFunc(spec.ObjectSet, func(start types.ObjectSpec) bool { return start.Obj == object })
			})
		})
	}
	return body
}

func (e *endpoint) ContinueRetrievePropertiesEx(
	ctx *simulator.Context, request *types.ContinueRetrievePropertiesEx,
) soap.HasFault {
	body := collectorOf(ctx).ContinueRetrievePropertiesEx(ctx, request).(*methods.ContinueRetrievePropertiesExBody)
	if body.Res != nil {
		e.guard.censorPage(&body.Res.Returnval, func(reference) bool { return false })
	}
	return body
}

func (e *endpoint) WaitForUpdatesEx(ctx *simulator.Context, request *types.WaitForUpdatesEx) soap.HasFault {
	body := collectorOf(ctx).WaitForUpdatesEx(ctx, request).(*methods.WaitForUpdatesExBody)
	if body.Res != nil && body.Res.Returnval != nil {
		e.guard.censorUpdates(body.Res.Returnval)
	}
	return body
}
