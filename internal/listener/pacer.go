package listener

import "time"

const (
	// window is how often the pacer looks at the CPU. It spans several of the kernel's ticks.
	window = 50 * time.Millisecond

	// saturated is the share of the CPU above which requests queue for it.
	saturated = 0.9

	// A share as large as other work's, within these bounds, is kept free. So work that has been
	// crowded out can show that it wants more, and doubles at each window.
	minHeadroom, maxHeadroom = 0.03, 0.15

	// minShare is the share that handshakes always get, so that new clients are never shut out.
	minShare = 0.1

	// maxCredit is how much unused time carries over. It covers a timer that fires late.
	maxCredit = 10 * time.Millisecond

	// costDecay is the weight of the past, at each window, in the mean cost of a handshake.
	costDecay = 0.8
)

// cpuUse describes the process at one moment.
type cpuUse struct {
	used    time.Duration // since it started
	cores   int
	backlog bool // goroutines are queueing for a core
}

// pacer is the control law: once the CPU is saturated, handshakes get what other work leaves of it.
// The zero value paces nothing. It is not safe for concurrent use.
type pacer struct {
	// The current window.
	began   time.Duration
	used    time.Duration // by the process, when the window began
	spent   time.Duration // on handshakes
	started int
	delayed bool // some handshake had to wait

	recentSpent, recentStarted float64

	interval time.Duration // between handshakes; zero when they are not paced
	next     time.Duration // when the next may start
}

// due reports whether the window is over.
func (p *pacer) due(now time.Duration) bool { return now-p.began >= window || now < p.began }

// adjust ends the window, and sets the pace of the next.
func (p *pacer) adjust(now time.Duration, cpu cpuUse) {
	capacity := float64(now-p.began) * float64(cpu.cores)
	handshakes, total := float64(p.spent)/capacity, float64(cpu.used-p.used)/capacity
	if cpu.backlog { // the process is getting all that it can, even if a neighbour has the rest
		total = 1
	}
	p.recentSpent = costDecay*p.recentSpent + float64(p.spent)
	p.recentStarted = costDecay*p.recentStarted + float64(p.started)

	p.interval = 0
	if p.delayed || total > saturated && handshakes > minShare {
		others := max(total-handshakes, 0)
		share := max(1-others-min(max(others, minHeadroom), maxHeadroom), minShare)
		cost := p.recentSpent / max(p.recentStarted, 1)
		p.interval = time.Duration(cost / share / float64(cpu.cores))
	}
	p.next = min(p.next, now+p.interval)
	p.began, p.used, p.spent, p.started, p.delayed = now, cpu.used, 0, 0, false
}

// wait returns how long the next handshake must wait.
func (p *pacer) wait(now time.Duration) time.Duration {
	if p.interval == 0 || now >= p.next {
		return 0
	}
	p.delayed = true
	return p.next - now
}

// start counts a handshake that is let through.
func (p *pacer) start(now time.Duration) {
	p.started++
	if p.interval == 0 {
		p.next = now
		return
	}
	p.next = max(p.next, now-maxCredit) + p.interval
}

// charge counts time for which a handshake computed.
func (p *pacer) charge(work time.Duration) { p.spent += work }
