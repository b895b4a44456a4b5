// Package bench measures scupper beside its peers. It is a module of its own, so
// that they never enter a user's build. docs/performance.md has the commands.
package bench
