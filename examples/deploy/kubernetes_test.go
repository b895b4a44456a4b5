package deploy

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/scupper-go/scupper/examples/shop/service"
	. "github.com/scupper-go/scupper/internal/testkit"
)

// number returns the first number that a pattern finds in a file.
func number(t *testing.T, file, pattern string) int {
	t.Helper()
	return Must(strconv.Atoi(find(t, pattern, read(file))[0]))
}

const deployment = "kubernetes/shop.yaml"

func TestGracePeriodCoversDraining(t *testing.T) {
	drain := number(t, deployment, `-drain=(\d+)s`)
	notice := number(t, deployment, `(?s)readinessProbe:.*?periodSeconds: (\d+)`) * number(t, deployment, `(?s)readinessProbe:.*?failureThreshold: (\d+)`)
	if drain <= notice {
		t.Errorf("the shop serves for %d s more, but its probe takes %d s to fail", drain, notice)
	}
	const jobs = 10 // the default of queue.Config.Grace
	requests := number(t, "../../stack/serve.go", `drainGrace = (\d+) \* time.Second`)
	if grace := number(t, deployment, `terminationGracePeriodSeconds: (\d+)`); grace <= drain+requests+jobs {
		t.Errorf("the grace period is %d s, but stopping can take %d s", grace, drain+requests+jobs)
	}
}

func TestReplicasFitTheDatabase(t *testing.T) {
	const quotas = "kubernetes/namespace.yaml"
	ceiling, pods := number(t, "kubernetes/hpa.yaml", `maxReplicas: (\d+)`), number(t, quotas, `(?s)name: critical.*?pods: "(\d+)"`)
	Equal(t, "KEDA's ceiling", number(t, "kubernetes/keda.yaml", `maxReplicaCount: (\d+)`), ceiling)
	if rolling := ceiling + number(t, deployment, `maxSurge: (\d+)`); rolling > pods {
		t.Errorf("a rollout needs %d pods, and the quota is %d", rolling, pods)
	}
	connections := pods*number(t, "../shop/service/database.go", `poolSize += (\d+)`) + number(t, quotas, `\+ (\d+) for batch`)
	if limit := number(t, quotas, `max_connections (\d+)`); connections > limit {
		t.Errorf("%d connections can be opened, and the database takes %d", connections, limit)
	}
}

func TestShopHasTheManifestsProbesAndFlags(t *testing.T) {
	shop := startShop(t, service.Config{})
	for _, path := range find(t, `httpGet: \{path: (\S+), port: public`, read(deployment)) {
		Equal(t, path, send(t, http.DefaultClient, shop.addr, "GET "+path, "").StatusCode, http.StatusOK)
	}
	for _, flag := range find(t, `- -(\w+)=`, read(deployment)) {
		find(t, `flag\.\w+\(.*"(`+flag+`)"`, read("../shop/main.go"))
	}
}

func TestShopAcceptsTheConfigMapsPolicy(t *testing.T) {
	_, text, _ := strings.Cut(read("kubernetes/policy.yaml"), "scupper.yaml: |\n")
	path := filepath.Join(t.TempDir(), "scupper.yaml")
	Equal(t, "error", os.WriteFile(path, []byte(text), 0o600), nil)
	shop := Must(service.New(service.Config{PolicyFile: path, Password: "password", Secret: secret}))
	Equal(t, "error", shop.Close(), nil)
}
