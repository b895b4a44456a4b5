// Package stack protects a service with every guard, in the right order, from one call.
//
//	guards, err := stack.New(stack.Config{PolicyFile: "scupper.yaml"})
//	defer guards.Close()
//	handler, err := guards.Wrap(mux)
//
// The zero [Config] sheds overload, drains at shutdown, logs refusals and has a console. A
// [policy.Policy] adds limits, timeouts and the rest, and its file is reloaded when it changes.
// [Stack.User] goes after authentication, and [Stack.Transport] around outgoing calls.
package stack
