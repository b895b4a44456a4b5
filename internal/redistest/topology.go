package redistest

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper/internal/testkit"
)

// Cluster is three masters. It keeps serving when one of them dies.
type Cluster struct {
	Masters []*Server
	t       testing.TB
	link    Link
}

const clusterSlots = 16384

// StartCluster starts a cluster and waits until it serves.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	return DefaultLink(t).StartCluster(t)
}

// StartCluster is like the function [StartCluster], but clients reach the nodes over l.
func (l Link) StartCluster(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{t: t, link: l}
	const masters = 3
	for i := range masters {
		node := c.startNode()
		node.Do("cluster", "addslotsrange", i*clusterSlots/masters, (i+1)*clusterSlots/masters-1)
		c.Masters = append(c.Masters, node)
	}
	for _, node := range c.Masters {
		awaitSlots(node)
	}
	return c
}

func (c *Cluster) startNode() *Server {
	bus := testkit.FreePort(c.t)
	node := c.link.Start(c.t, "cluster-enabled yes", fmt.Sprint("cluster-port ", bus), "cluster-node-timeout 1500",
		"cluster-require-full-coverage no", "cluster-replica-validity-factor 0", "repl-ping-replica-period 1")
	for _, master := range c.Masters {
		master.Do("cluster", "meet", "127.0.0.1", node.port(), bus)
	}
	return node
}

// AddReplica gives a master a replica that can take over from it.
func (c *Cluster) AddReplica(master *Server) *Server {
	c.t.Helper()
	node, id := c.startNode(), master.Do("cluster", "myid").Val().(string)
	testkit.Eventually(c.t, "the replica meets its master", func() bool {
		return node.Admin.ClusterReplicate(context.Background(), id).Err() == nil
	})
	awaitLink(node)
	awaitSlots(node) // a replica does not take over from a master that it believes has none
	for _, voter := range c.Masters {
		testkit.Eventually(c.t, "every master knows the replica", func() bool {
			replicas, _ := voter.Admin.Do(context.Background(), "cluster", "replicas", id).Slice()
			return len(replicas) == 1
		})
	}
	return node
}

// Client returns a new client with default options.
func (c *Cluster) Client() *redis.ClusterClient {
	options := redis.ClusterOptions{Dialer: c.link.Dialer(), TLSConfig: c.Masters[0].tls}
	for _, master := range c.Masters {
		options.Addrs = append(options.Addrs, master.Addr)
	}
	client := redis.NewClusterClient(&options)
	c.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Sentinel is a master, its replica and the sentinel that watches them.
type Sentinel struct {
	Master, Replica *Server
	sentinel        *Server
}

const masterName = "primary"

// StartSentinel starts the three and waits until a failover is possible.
func StartSentinel(t testing.TB) *Sentinel {
	t.Helper()
	s := &Sentinel{Master: Start(t)}
	s.Replica = Start(t, "replicaof 127.0.0.1 "+s.Master.port())
	awaitLink(s.Replica)
	s.sentinel = s.Master.Link.start(t, []string{"--sentinel"}, []string{
		"sentinel monitor " + masterName + " 127.0.0.1 " + s.Master.port() + " 1",
		"sentinel down-after-milliseconds " + masterName + " 1000",
		"sentinel failover-timeout " + masterName + " 3000",
	})
	testkit.Eventually(t, "the sentinel finds the replica", func() bool {
		return strings.Contains(s.sentinel.Info("sentinel"), "slaves=1")
	})
	return s
}

// Client returns a new client with default options.
func (s *Sentinel) Client() redis.UniversalClient {
	client := redis.NewUniversalClient(&redis.UniversalOptions{MasterName: masterName, Addrs: []string{s.sentinel.Addr}, Dialer: s.Master.Link.Dialer(), TLSConfig: s.Master.tls})
	s.sentinel.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Options returns what a client in another process needs.
func (s *Sentinel) Options() (master, addr string) { return masterName, s.sentinel.Addr }

func awaitLink(replica *Server) {
	testkit.Eventually(replica.t, "the replica syncs", func() bool {
		return strings.Contains(replica.Info("replication"), "master_link_status:up")
	})
}

func awaitSlots(node *Server) {
	testkit.Eventually(node.t, "the node knows who has each slot", func() bool {
		info := node.Admin.ClusterInfo(context.Background()).Val()
		return strings.Contains(info, "cluster_state:ok") && strings.Contains(info, "cluster_slots_ok:16384")
	})
}
