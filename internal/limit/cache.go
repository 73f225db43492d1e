package limit

import "sync"

// A Cache holds up to Capacity values, and forgets the oldest when it is full. It is safe for concurrent use.
type Cache[K comparable, V any] struct {
	Capacity int

	mutex  sync.Mutex
	values map[K]V
	// keys has the oldest first.
	keys []K
}

// Get returns a key's value, computing it if the cache has none. A failure is not kept. Callers
// that miss at once each compute, so none waits on another's deadline, and all get the first result.
func (c *Cache[K, V]) Get(key K, compute func() (V, error)) (V, error) {
	c.mutex.Lock()
	value, ok := c.values[key]
	c.mutex.Unlock()
	if ok {
		return value, nil
	}
	value, err := compute()
	if err != nil {
		return value, err
	}
	return c.add(key, value), nil
}

func (c *Cache[K, V]) add(key K, value V) V {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if earlier, ok := c.values[key]; ok {
		return earlier
	}
	if c.values == nil {
		c.values = map[K]V{}
	}
	c.values[key], c.keys = value, append(c.keys, key)
	if len(c.keys) > c.Capacity {
		delete(c.values, c.keys[0])
		c.keys = c.keys[1:]
	}
	return value
}

// Len returns the number of values held.
func (c *Cache[K, V]) Len() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return len(c.values)
}
