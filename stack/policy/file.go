package policy

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// Load reads and checks a policy file, as [Parse] does.
func Load(path string) (*Policy, error) {
	absolute, err := filepath.Abs(path) // so that Watch survives a change of directory
	if err != nil {
		return nil, fmt.Errorf("policy: %w", err)
	}
	return readFile(absolute).parse(path, absolute)
}

// contents is the outcome of one reading of a file.
type contents struct {
	data []byte
	err  error
}

// readFile reads at most one byte more than MaxSize.
func readFile(path string) contents {
	// Opening a FIFO would otherwise wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return contents{err: err}
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return contents{err: err}
	}
	if !info.Mode().IsRegular() {
		return contents{err: fmt.Errorf("%s is not a regular file", path)}
	}
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	return contents{data, err}
}

func (c contents) parse(name, path string) (*Policy, error) {
	if c.err != nil {
		return nil, fmt.Errorf("policy: %w", c.err)
	}
	p, err := Parse(name, c.data)
	if err != nil {
		return nil, err
	}
	p.source.path, p.source.data = path, c.data
	return p, nil
}
