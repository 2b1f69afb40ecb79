package main

import (
	"context"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	restSessionHeader = "vmware-api-session-id"
	// standInSession is the REST session that a shared SOAP session borrows.
	standInSession = "stand-in"
)

type account struct{ User, Password string }

// logins decides who may log in, and counts and ends sessions.
type logins struct {
	service *simulator.Service
	account atomic.Pointer[account]
	// objects maps a session's key to the registry of its views and collectors.
	objects sync.Map
}

type usage struct {
	SOAPSessions int `json:"soapSessions"`
	RESTSessions int `json:"restSessions"`
	Views        int `json:"views"`
}

func trackLogins(service *simulator.Service, accepted account) *logins {
	l := &logins{service: service}
	l.account.Store(&accepted)
	registry := service.Context.Map
	registry.SessionManager().ValidLogin = l.accepts
	registry.Handler = func(ctx *simulator.Context, _ *simulator.Method) (mo.Reference, types.BaseMethodFault) {
		if ctx.Session != nil {
			l.objects.Store(ctx.Session.Key, ctx.Session.Registry)
		}
		return nil, nil
	}
	return l
}

func (l *logins) accepts(login *types.Login) bool {
	accepted := *l.account.Load()
	if accepted.User == "" {
		return login.UserName != "" && login.Password != ""
	}
	return accepted == account{login.UserName, login.Password}
}

func (l *logins) setAccount(_ context.Context, accepted account) (nothing, error) {
	l.account.Store(&accepted)
	return nothing{}, nil
}

// usage counts the sessions with these keys, or all if the list is null.
func (l *logins) usage(_ context.Context, only []string) (usage, error) {
	isLeftOut := func(key string) bool { return key == standInSession || only != nil && !slices.Contains(only, key) }
	keys := slices.DeleteFunc(l.soapSessions(), isLeftOut)
	counts := usage{SOAPSessions: len(keys)}
	for _, key := range keys {
		if found, ok := l.objects.Load(key); ok {
			objects := found.(*simulator.Registry)
			counts.Views += len(objects.AllReference("ContainerView")) + len(objects.AllReference("ListView"))
		}
	}
	l.withRESTSessions(func(sessions map[string]*rest.Session) {
		for id := range sessions {
			if !isLeftOut(id) {
				counts.RESTSessions++
			}
		}
	})
	return counts, nil
}

func (l *logins) endSessions(context.Context, nothing) (nothing, error) {
	for _, key := range l.soapSessions() {
		l.terminate(key)
	}
	l.withRESTSessions(func(sessions map[string]*rest.Session) { clear(sessions) })
	return nothing{}, nil
}

// cloneTicket returns a ticket for one CloneSession. Until used, it counts as a session.
func (l *logins) cloneTicket(ctx context.Context, _ nothing) (string, error) {
	endpoint := *l.service.Listen
	endpoint.User = l.userinfo()
	client, err := govmomi.NewClient(ctx, &endpoint, true)
	if err != nil {
		return "", err
	}
	defer client.Logout(ctx)
	return client.SessionManager.AcquireCloneTicket(ctx)
}

func (l *logins) shareWithTagging() {
	tagging := l.restHandler()
	l.service.ServeMux.HandleFunc("/rest/com/vmware/cis/tagging/", func(w http.ResponseWriter, r *http.Request) {
		if l.isSession(r.Header.Get(restSessionHeader)) {
			l.withRESTSessions(func(sessions map[string]*rest.Session) { sessions[standInSession] = &rest.Session{} })
			r.Header.Set(restSessionHeader, standInSession)
		}
		tagging.ServeHTTP(w, r)
	})
}

func (l *logins) userinfo() *url.Userinfo {
	if accepted := l.account.Load(); accepted.User != "" {
		return url.UserPassword(accepted.User, accepted.Password)
	}
	return simulator.DefaultLogin
}

// outsider is a session that the session manager does not list.
func (l *logins) outsider() *simulator.Session {
	return &simulator.Session{Registry: simulator.NewRegistry(), Map: l.service.Context.Map}
}

func (l *logins) soapSessions() (keys []string) {
	// Only a session's own copy of the manager has the list filled in.
	manager := l.outsider().Get(l.service.Context.Map.SessionManager().Self).(*simulator.SessionManager)
	for _, session := range manager.SessionList {
		keys = append(keys, session.Key)
	}
	return keys
}

func (l *logins) isSession(key string) bool {
	return slices.Contains(l.soapSessions(), key)
}

func (l *logins) terminate(key string) {
	l.service.Context.Map.SessionManager().TerminateSession(
		&simulator.Context{Session: l.outsider()}, &types.TerminateSession{SessionId: []string{key}})
	// The simulator would go on queueing every change for the session's collectors, which nobody reads any more.
	if found, ok := l.objects.LoadAndDelete(key); ok {
		for _, object := range found.(*simulator.Registry).AllReference("") {
			if listener, ok := object.(simulator.RegisterObject); ok {
				l.service.Context.Map.RemoveHandler(listener)
			}
		}
	}
}

func (l *logins) restHandler() http.Handler {
	handler, _ := l.service.ServeMux.Handler(&http.Request{URL: &url.URL{Path: "/rest/"}})
	return handler
}

func (l *logins) withRESTSessions(use func(map[string]*rest.Session)) {
	if l.service.Context.Map.IsESX() {
		return
	}
	handler := l.restHandler()
	lock := handler.(sync.Locker)
	lock.Lock()
	defer lock.Unlock()
	// The field is exported but the handler's type is not.
	use(reflect.ValueOf(handler).Elem().FieldByName("Session").Interface().(map[string]*rest.Session))
}
