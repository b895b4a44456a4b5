package stack

import (
	"cmp"
	"fmt"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/adapter/sqladapter"
)

// Database returns a guard for one connection pool, which shows in the stack's console, metrics
// and log. Each pool needs a name of its own.
func (s *Stack) Database(config sqladapter.Config) (*sqladapter.Guard, error) {
	config.Name = cmp.Or(config.Name, "db")
	if s.config.Name != "" {
		config.Name = s.config.Name + "." + config.Name
	}
	config.Options.Shadow = config.Options.Shadow || s.options.Shadow
	config.Options.Observer = scupper.Observers(s.observer, config.Options.Observer)
	database, err := sqladapter.New(config)
	if err == nil {
		err = s.console.Add(database.Retrier(), database.Breaker(), database.Bulkhead())
	}
	if err != nil {
		return nil, fmt.Errorf("stack: %w", err)
	}
	return database, nil
}
