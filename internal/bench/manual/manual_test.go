// Package manual checks the README and the pages under docs.
package manual

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/scupper-go/scupper/internal/testkit"
)

const root = "../../.."

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

func pages() []string { return append(Must(filepath.Glob(root+"/docs/*.md")), root+"/README.md") }

// checker type-checks snippets beside testdata/given.go, whose imports and declarations
// are what a reader is taken to have.
type checker struct {
	files *token.FileSet
	given string
	types.Config
}

func newChecker() *checker {
	c := &checker{files: token.NewFileSet(), given: string(Must(os.ReadFile("testdata/given.go")))}
	exports := map[string]string{}
	for line := range strings.Lines(string(Must(exec.Command("go", "list", "-export", "-deps", "-e", "-f", "{{.ImportPath}} {{.Export}}", "testdata/given.go").Output()))) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	c.Importer = importer.ForCompiler(c.files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	return c
}

// check allows what is unused, since a snippet is a part of a program.
func (c *checker) check(snippet string) (problems []string) {
	var file *ast.File
	var err error
	for _, source := range []string{snippet, c.given + "func _() {\n" + snippet + "}", c.given + snippet} {
		if file, err = parser.ParseFile(c.files, "", source, 0); err == nil {
			break
		}
	}
	if err != nil {
		return []string{err.Error()}
	}
	c.Error = func(err error) {
		if text := err.Error(); !strings.Contains(text, "and not used") {
			problems = append(problems, text)
		}
	}
	_, _ = c.Check("snippet", c.files, []*ast.File{file}, nil) // its errors go to c.Error
	return problems
}

func TestEveryGoSnippetCompiles(t *testing.T) {
	c := newChecker()
	Equal(t, "problems with a wrong snippet", len(c.check("shed.New(shed.Config{Limit: 1})\n")), 1)
	for _, page := range pages() {
		for i, block := range goBlock.FindAllStringSubmatch(string(Must(os.ReadFile(page))), -1) {
			for _, problem := range c.check(block[1]) {
				t.Errorf("%s, snippet %d: %s", filepath.Base(page), i+1, problem)
			}
		}
	}
}

var link = regexp.MustCompile(`\]\(([^)#:]+)[)#]`)

func TestEveryLinkLeadsToAFile(t *testing.T) {
	for _, page := range pages() {
		for _, match := range link.FindAllStringSubmatch(goBlock.ReplaceAllString(string(Must(os.ReadFile(page))), ""), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), match[1]))
			Equal(t, fmt.Sprint(page, ": error"), err, nil)
		}
	}
}
