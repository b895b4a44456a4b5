package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/scupper-go/scupper/internal/load"
)

const postsPath = "/api/collections/posts/records"

// pocketBase is 100 users who read a page a second, 10 first-time visitors a second, and a flood.
func pocketBase(name string, from time.Duration, flood load.Group, extra ...load.Group) benchCase {
	const page = postsPath + "?page=1&perPage=10&skipTotal=1"
	end := from + costlyLength
	flood.Name, flood.From = "flood", from
	return benchCase{
		name: "pocketbase " + name, workload: "pocketbase", length: end, patience: 2 * second, rate: flood.Rate, memory: true,
		peers: []string{"none", "chi-throttle", "failsafe-go-usage"},
		groups: func(float64) []load.Group {
			return append([]load.Group{
				{Name: "users", Rate: 100, Request: users.asking(page, 0)},
				{Name: "visitors", Rate: 10, Request: func(n int) load.Request { return request(page, 0)(n) }},
				flood,
			}, extra...)
		},
		figures: func(results map[string]load.Samples, _ float64) []figure {
			return []figure{
				{"users %.1f%%", results["users"].Between(from, end).Percent(load.Sample.Served)},
				{"p99 %.0f ms", results["users"].Between(from+second, end).Quantile(0.99).Seconds() * 1000},
				{"visitors %.1f%%", results["visitors"].Between(from, end).Percent(load.Sample.Served)},
				{"flood %.1f/s", float64(len(results["flood"].Where(load.Sample.Served))) / costlyLength.Seconds()},
			}
		},
	}
}

func pocketBaseCases() []benchCase {
	searching := func(bots crowd) load.Group {
		return load.Group{Rate: 300, Request: func(n int) load.Request {
			return bots.asking(fmt.Sprintf("%s?filter=body~'e%d'", postsPath, n), 0)(n)
		}}
	}
	logins := load.Group{Rate: 90, Request: func(n int) load.Request {
		return load.Request{
			Method: "POST", Path: "/api/collections/users/auth-with-password", Body: fmt.Sprintf(`{"identity":"user@example.com","password":"guess%d"}`, n),
			Header: []string{"Client", "bot" + strconv.Itoa(rand.IntN(300)), "Content-Type", "application/json"},
		}
	}}
	warmed := crowd{"bot", 1000}
	return []benchCase{
		pocketBase("new addresses", lead, searching(crowd{"bot", 300})),
		pocketBase("warmed up", lead, searching(warmed), warmed.introduced(warmed.asking(postsPath+"?page=1&perPage=10&skipTotal=1", 0))),
		pocketBase("starts in the flood", 0, searching(crowd{"bot", 300})),
		pocketBase("logins", lead, logins),
	}
}
