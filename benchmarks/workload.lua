-- Calls, tables, strings, sorting and floating point, for timing a build of Lua.
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end

local function primes(limit)
  local composite, count = {}, 0
  for n = 2, limit do
    if not composite[n] then
      count = count + 1
      for multiple = n * n, limit, n do composite[multiple] = true end
    end
  end
  return count
end

local function words(count)
  local list, state = {}, 1
  for i = 1, count do
    state = (state * 1103515245 + 12345) % 2147483648
    list[i] = string.format("w%x", state)
  end
  table.sort(list)
  return select(2, table.concat(list, " "):gsub("%d%a", "%0"))
end

local function series(terms)
  local sum = 0.0
  for i = 1, terms do sum = sum + math.sqrt(i) / (i * i) end
  return string.format("%.6f", sum)
end

print(fib(32), primes(1000000), words(100000), series(3000000))
