// Command vcsim serves govmomi's vCenter simulator with its stock behaviour. Flags switch on a
// control API for tests, and behaviour of a real vCenter that the simulator lacks.
package main

import (
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"log"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	_ "github.com/vmware/govmomi/lookup/simulator"
	_ "github.com/vmware/govmomi/pbm/simulator"
	_ "github.com/vmware/govmomi/sts/simulator"
	_ "github.com/vmware/govmomi/vapi/simulator"

	"testbed/servers/vcsim/access"
	"testbed/servers/vcsim/storage"
)

var (
	listen         = flag.String("l", "127.0.0.1:8989", "address to listen on")
	useTLS         = flag.Bool("tls", true, "serve HTTPS")
	tlsCertificate = flag.String("tlscert", "", "PEM file of the certificate to present (default: a built-in one)")
	tlsKey         = flag.String("tlskey", "", "PEM file of that certificate's key")
	esx            = flag.Bool("esx", false, "be a standalone ESXi host")
	apiVersion     = flag.String("api-version", defaultRelease, "API version to advertise")
	username       = flag.String("username", "", "the only user accepted (default: any)")
	password       = flag.String("password", "", "that user's password")
	serveControl   = flag.Bool("control", false, "serve the unauthenticated control API under /control/")
	sharedSessions = flag.Bool("shared-sessions", false, "let a SOAP session read tags, as vCenter 8.0 U3 does")
	strictStorage  = flag.Bool("strict-storage", false, "give disks, datastores and policies the rules of vCenter")
	serveCNS       = flag.Bool("cns", true, "with strict storage, serve Cloud Native Storage if the release has it")
)

// defaultRelease is vSphere 8.0 U3. The simulator's own release, 6.5, is older than CNS.
const defaultRelease = "8.0.3.0"

func main() {
	if err := serve(modelFromFlags()); err != nil {
		log.Fatal(err)
	}
}

func modelFromFlags() *simulator.Model {
	model := simulator.VPX()
	flag.IntVar(&model.Datacenter, "dc", model.Datacenter, "datacenters")
	flag.IntVar(&model.Folder, "folder", model.Folder, "datacenters, from the last, that sit in a folder")
	flag.IntVar(&model.Cluster, "cluster", model.Cluster, "clusters per datacenter")
	flag.IntVar(&model.ClusterHost, "host", model.ClusterHost, "hosts per cluster")
	flag.IntVar(&model.Host, "standalone-host", model.Host, "standalone hosts per datacenter")
	flag.IntVar(&model.Pool, "pool", model.Pool, "child resource pools per cluster")
	flag.IntVar(&model.Datastore, "ds", model.Datastore, "datastores per datacenter")
	flag.IntVar(&model.Machine, "vm", model.Machine, "VMs per resource pool")
	delays := map[string]int{}
	flag.Func("method-delay", "delays of methods and tasks, as `name:milliseconds,...`", func(list string) error {
		return parseDelays(list, delays)
	})
	flag.Parse()

	if *esx {
		host := simulator.ESX()
		host.Machine, host.Datastore = model.Machine, model.Datastore
		model = host
	}
	setRelease(&model.ServiceContent.About, *apiVersion)
	model.DelayConfig.MethodDelay = delays
	simulator.TaskDelay.MethodDelay = delays
	return model
}

// setRelease keeps the product's version in step with the API's, since clients choose features by either.
func setRelease(about *types.AboutInfo, apiVersion string) {
	version := strings.Join(append(strings.Split(apiVersion, "."), "0", "0")[:3], ".")
	about.FullName = strings.Replace(about.FullName, about.Version, version, 1)
	about.ApiVersion, about.Version = apiVersion, version
}

func parseDelays(list string, delays map[string]int) error {
	for item := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(item, ":")
		milliseconds, err := strconv.Atoi(value)
		if err != nil {
			return fmt.Errorf("%q is not name:milliseconds", item)
		}
		delays[name] = milliseconds
	}
	return nil
}

func serve(model *simulator.Model) error {
	stopped, cancel := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer cancel()
	defer model.Remove()
	if err := model.Create(); err != nil {
		return err
	}

	service := model.Service
	service.RegisterEndpoints = true
	// The simulator consults ValidLogin only if its URL names a user.
	service.Listen = &url.URL{Host: *listen, User: url.User(*username)}
	if *useTLS {
		service.TLS = new(tls.Config)
		if *tlsCertificate != "" {
			pair, err := tls.LoadX509KeyPair(*tlsCertificate, *tlsKey)
			if err != nil {
				return err
			}
			service.TLS.Certificates = []tls.Certificate{pair}
		}
	}
	logins := trackLogins(service, account{User: *username, Password: *password})
	guard := access.New(service)
	server := service.NewServer()

	if *sharedSessions {
		logins.shareWithTagging()
	}
	if *strictStorage {
		scratch, err := os.MkdirTemp("", "storage")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		store, err := storage.Install(service, storage.Options{
			Scratch: scratch, CNS: *serveCNS, IsSession: logins.isSession, Guard: guard,
		})
		if err != nil {
			return err
		}
		if *serveControl {
			mountStorageControl(service.ServeMux, store)
		}
	}
	guard.Intercept()
	interceptListViews(service.Context.Map)
	interceptListWatches(service.Context.Map)
	keepFiltersOfDestroyedCollectors(service.Context.Map)
	if *serveControl {
		mountAccessControl(service.ServeMux, guard)
		if err := mountControl(service, logins); err != nil {
			return err
		}
	}
	fmt.Printf("listening on %s://%s\n", server.URL.Scheme, server.URL.Host)
	<-stopped.Done()
	return nil
}
