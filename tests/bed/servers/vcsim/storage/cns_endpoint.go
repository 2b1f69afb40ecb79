package storage

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	cnsPath       = "/vsanHealth"
	cnsNamespace  = "vsan"
	versionsRoute = "GET /sdk/vsanServiceVersions.xml"
)

// introduced has the methods that came after CNS itself.
var introduced = map[string]release{
	"CnsCreateSnapshots": firstWithSnapshots,
	"CnsDeleteSnapshots": firstWithSnapshots,
	"CnsQuerySnapshots":  firstWithSnapshots,
	"CnsQueryAsync":      firstWithSnapshots,
	"CnsRelocateVolume":  firstWithRelocation,
}

// volumeManager has CNS's methods. Like endpoint, it is called under the store's lock.
type volumeManager struct{ *Store }

func (*volumeManager) Reference() reference {
	return reference{Type: "CnsVolumeManager", Value: "cns-volume-manager"}
}

// serveCNS names a method in each route, which makes it win over the simulator's.
func (s *Store) serveCNS(service *simulator.Service, isOffered bool) {
	mux := service.ServeMux
	if !isOffered {
		mux.HandleFunc(versionsRoute, http.NotFound)
		return
	}
	objects := simulator.NewRegistry()
	objects.Namespace, objects.Path, objects.Handler = cnsNamespace, cnsPath, s.admitToCNS
	objects.Put(&volumeManager{s})
	objects.Put(&clusterConfigSystem{s})
	service.RegisterSDK(objects)
	service.RegisterSDK(s.catalogueEndpoint())

	mux.HandleFunc(versionsRoute, s.listVSANVersions)
	mux.HandleFunc("POST "+cnsPath, func(w http.ResponseWriter, r *http.Request) {
		if s.speaksVSAN(r) {
			service.ServeSDK(w, r)
		} else {
			http.Error(w, "The SOAPAction names no version of urn:vsan that this server has.", http.StatusBadRequest)
		}
	})
	mux.HandleFunc("POST "+vim25.Path, func(w http.ResponseWriter, r *http.Request) {
		if s.speaksVSAN(r) {
			service.ServeSDK(w, r)
			return
		}
		recorded := httptest.NewRecorder()
		service.ServeSDK(recorded, r)
		maps.Copy(w.Header(), recorded.Header())
		w.WriteHeader(recorded.Code)
		_, _ = w.Write(withoutCNSTypes(recorded.Body.Bytes()))
	})
}

func (s *Store) admitToCNS(ctx *simulator.Context, method *simulator.Method) (mo.Reference, fault) {
	switch {
	case !s.release.atLeast(introduced[method.Name]):
		return nil, &types.MethodNotFound{Receiver: method.This, Method: method.Name}
	case strings.HasPrefix(method.Name, "CnsQuery"):
		return nil, s.guard.Require(ctx, s.content().RootFolder, "Cns.Searchable")
	}
	return nil, nil
}

func (s *Store) listVSANVersions(w http.ResponseWriter, _ *http.Request) {
	versions := s.release.vsanVersions()
	fmt.Fprintf(w, `<?xml version="1.0" encoding="UTF-8"?>
<namespaces version="1.0"><namespace><name>urn:vsan</name><version>%s</version><priorVersions>`, versions[0])
	for _, prior := range versions[1:] {
		fmt.Fprintf(w, "<version>%s</version>", prior)
	}
	fmt.Fprintln(w, "</priorVersions></namespace></namespaces>")
}

// speaksVSAN also takes the vim API's version, which govmomi sends with calls about vSAN clusters.
func (s *Store) speaksVSAN(r *http.Request) bool {
	version, isVSAN := strings.CutPrefix(strings.Trim(r.Header.Get("SOAPAction"), `"`), "urn:"+cnsNamespace+"/")
	return isVSAN && (slices.Contains(s.release.vsanVersions(), version) || version == s.content().About.ApiVersion)
}

var (
	// cnsResult matches a task's result, in its info or read by itself.
	cnsResult = regexp.MustCompile(`(?s)<result [^>]*type="Cns\w+">.*?</result>` +
		`|<propSet><name>info\.result</name><val [^>]*type="Cns\w+">.*?</propSet>` +
		`|<val [^>]*type="Cns\w+">.*?</val>`)
	// cnsError matches the fault of a task's error, with any causes nested in it.
	cnsError = regexp.MustCompile(`(?s)(<fault [^>]*type=")Cns\w+">.*?(</fault><localizedMessage>[^<]*</localizedMessage></(?:error|val)>)`)
)

// withoutCNSTypes is a reply for a client whose schema lacks those types. A fault becomes its base type.
func withoutCNSTypes(reply []byte) []byte {
	if !bytes.Contains(reply, []byte(`type="Cns`)) {
		return reply
	}
	return cnsError.ReplaceAll(cnsResult.ReplaceAll(reply, nil), []byte(`${1}VimFault">${2}`))
}
