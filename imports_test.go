package scupper_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	. "github.com/scupper-go/scupper/internal/testkit"
)

const module = "github.com/scupper-go/scupper"

var guards = []string{"ratelimit", "shed", "bulkhead", "breaker", "retry", "degrade", "queue"}

func dependencies(pkg string) []string {
	return strings.Fields(string(Must(exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", pkg).Output())))
}

func isHeavy(dep string) bool {
	return slices.ContainsFunc([]string{"redis", "prometheus", "go-chi", "gin-gonic"}, func(s string) bool { return strings.Contains(dep, s) })
}

func TestGuardsImportNeitherEachOtherNorHeavyLibraries(t *testing.T) {
	for _, guard := range guards {
		for _, dep := range dependencies("./" + guard) {
			name := strings.TrimPrefix(dep, module+"/")
			if isHeavy(dep) || name == "stack" || name != guard && slices.Contains(guards, name) {
				t.Errorf("%s imports %s", guard, dep)
			}
		}
	}
}

func TestStackImportsNoHeavyLibrary(t *testing.T) {
	for _, dep := range dependencies("./stack") {
		if isHeavy(dep) {
			t.Errorf("stack imports %s", dep)
		}
	}
}

func TestRootImportsOnlyTheStandardLibrary(t *testing.T) {
	for _, dep := range dependencies(".") {
		if dep != module && !strings.HasPrefix(dep, module+"/internal/") {
			t.Errorf("the root package imports %s", dep)
		}
	}
}
