package main

import (
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// listViews answers ModifyListView. The simulator's own method holds the view's lock while it takes a
// filter's, and a pending WaitForUpdatesEx takes them in the other order, so the two can deadlock.
type listViews struct{}

func (*listViews) Reference() types.ManagedObjectReference {
	return types.ManagedObjectReference{Type: "ListViews", Value: "list-views"}
}

func interceptListViews(registry *simulator.Registry) {
	earlier, own := registry.Handler, new(listViews)
	registry.Handler = func(ctx *simulator.Context, method *simulator.Method) (mo.Reference, types.BaseMethodFault) {
		handler, refusal := earlier(ctx, method)
		if refusal != nil || method.Name != "ModifyListView" || ctx.Session == nil {
			return handler, refusal
		}
		// The simulator prefers any object that This names. The body keeps the true receiver.
		method.This = own.Reference()
		return own, nil
	}
}

// ModifyListView runs under the lock of its receiver, so changes take turns.
func (*listViews) ModifyListView(ctx *simulator.Context, request *types.ModifyListView) soap.HasFault {
	view, exists := ctx.Session.Get(request.This).(*simulator.ListView)
	if !exists {
		return &methods.ModifyListViewBody{Fault_: simulator.Fault("", &types.ManagedObjectNotFound{Obj: request.This})}
	}
	reply := new(types.ModifyListViewResponse)
	for _, object := range request.Add {
		if ctx.Session.Get(object) == nil {
			reply.Returnval = append(reply.Returnval, object)
		}
	}
	var members []types.ManagedObjectReference
	ctx.WithLock(view, func() {
		view.View = append(view.View, request.Add...)
		for _, object := range request.Remove {
			simulator.RemoveReference(&view.View, object)
		}
		members = view.View
	})
	if len(request.Add)+len(request.Remove) > 0 {
		ctx.Update(view, []types.PropertyChange{{Name: "view", Val: members}})
	}
	return &methods.ModifyListViewBody{Res: reply}
}
