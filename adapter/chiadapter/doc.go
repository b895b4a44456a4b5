// Package chiadapter tells guards which chi route a request is for.
//
// A guard's Handler is already chi middleware. What chi lacks is the full pattern
// before routing has ended, and [Route] supplies that.
package chiadapter
