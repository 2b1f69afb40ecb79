// Command etcd is a throwaway single-member etcd for one kube-apiserver. It listens only on
// Unix sockets in the working directory, so it needs no port.
package main

import (
	"fmt"
	"log"
	"net/url"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/wal"
)

func main() {
	// etcd wants the name of a socket to look like host:port.
	clients := []url.URL{{Scheme: "unix", Host: "etcd:0"}}
	peers := []url.URL{{Scheme: "unix", Host: "peer:0"}}

	// Two segments are allocated up front, at 64 MB each by default.
	wal.SegmentSizeBytes = 4 << 20

	config := embed.NewConfig()
	config.Dir = "data"
	config.LogLevel = "error"
	config.UnsafeNoFsync = true
	config.EnableGRPCGateway = false
	config.TickMs, config.ElectionMs = 20, 100
	config.ListenClientUrls, config.AdvertiseClientUrls = clients, clients
	config.ListenPeerUrls, config.AdvertisePeerUrls = peers, peers
	config.InitialCluster = config.InitialClusterFromName(config.Name)

	server, err := embed.StartEtcd(config)
	if err != nil {
		log.Fatal(err)
	}
	<-server.Server.ReadyNotify()
	fmt.Println("ready")
	log.Fatal(<-server.Err())
}
