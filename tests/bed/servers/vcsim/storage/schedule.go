package storage

import (
	"context"
	"strings"
	"time"
)

// schedule decides when the tasks of clients take effect.
type schedule struct {
	duration time.Duration
	// holds is keyed by the method that starts the task.
	holds map[string]*hold
	// latest has, for each busy VM, the channel that its newest task closes when it ends.
	latest map[reference]chan struct{}
}

type hold struct {
	released chan struct{}
	waiting  int
}

// turn is a task's place in the schedule. The zero turn waits for nothing.
type turn struct {
	method            string
	entity            reference
	predecessor, done chan struct{}
}

func newSchedule() schedule {
	return schedule{holds: map[string]*hold{}, latest: map[reference]chan struct{}{}}
}

func (t turn) isQueued() bool {
	return t.predecessor != nil
}

func (s *schedule) enqueue(method string, entity reference) turn {
	place := turn{method: method, entity: entity}
	if entity.Type == "VirtualMachine" {
		place.predecessor, place.done = s.latest[entity], make(chan struct{})
		s.latest[entity] = place.done
	}
	return place
}

func (s *schedule) leave(place turn) {
	if place.done == nil {
		return
	}
	close(place.done)
	if s.latest[place.entity] == place.done {
		delete(s.latest, place.entity)
	}
}

// pace waits out a hold and the task duration. The caller does not hold the lock.
func (s *Store) pace(place turn) {
	if place.method == "" {
		return
	}
	s.Lock()
	held, duration := s.schedule.holds[place.method], s.schedule.duration
	if held != nil {
		held.waiting++
	}
	s.Unlock()
	if held != nil {
		<-held.released
	}
	// A query reads a database, and does not wait for a host as the other tasks do.
	if !strings.HasPrefix(place.method, "CnsQuery") {
		time.Sleep(duration)
	}
}

// HoldTasks stops the tasks of a method before their effect.
func (s *Store) HoldTasks(_ context.Context, method string) (Nothing, error) {
	if s.schedule.holds[method] == nil {
		s.schedule.holds[method] = &hold{released: make(chan struct{})}
	}
	return Nothing{}, nil
}

// ReleaseTasks ends a hold.
func (s *Store) ReleaseTasks(_ context.Context, method string) (Nothing, error) {
	if held := s.schedule.holds[method]; held != nil {
		close(held.released)
		delete(s.schedule.holds, method)
	}
	return Nothing{}, nil
}

// HeldTasks counts the tasks that a hold has stopped.
func (s *Store) HeldTasks(_ context.Context, method string) (int, error) {
	if held := s.schedule.holds[method]; held != nil {
		return held.waiting, nil
	}
	return 0, nil
}

// SetTaskDuration makes each later task take this long.
func (s *Store) SetTaskDuration(_ context.Context, duration time.Duration) (Nothing, error) {
	s.schedule.duration = duration
	return Nothing{}, nil
}
