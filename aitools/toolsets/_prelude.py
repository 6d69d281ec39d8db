"""The code that runs in the sandbox before a script, and gives it its functions.

A call is sent only once it is awaited, together with those that are gathered with it. Arguments
leave as JSON text, so the sandbox's memory limits their size. A script could change any of this, so
nothing that it sends is trusted. It may also shadow builtins, so they are saved beforehand.
"""

PRELUDE = """
import asyncio

def _set_up():
    import asyncio, datetime, decimal, json
    waiting, not_run = [], {}
    length, pairs, is_a, builtin_next, a_list = len, zip, isinstance, next, list

    def plain(value):
        if is_a(value, (datetime.date, datetime.time)):
            return value.isoformat()
        if is_a(value, datetime.timedelta):
            seconds = value.total_seconds()
            digits = f"{-seconds if seconds < 0 else seconds:.6f}".removesuffix(".000000")
            return f"-PT{digits}S" if seconds < 0 else f"PT{digits}S"
        if is_a(value, decimal.Decimal):
            return f"{value}"
        if is_a(value, (set, frozenset, tuple)):
            return [*value]
        raise TypeError(f"This is not a JSON value: {value!r}"[:200])

    def plain_or_text(value):
        try:
            return plain(value)
        except TypeError:
            return f"{value}"

    async def send(request):
        # The first call sends the batch once no more calls join it, so all resume in their order.
        # The other calls wait a round longer, and send it only if the first call's task is gone.
        waiting.append(request)
        rounds_to_wait = 1 if length(waiting) == 1 else 2
        seen, rounds = 0, 0
        while length(request) == 2:
            if seen != length(waiting):
                seen, rounds = length(waiting), 0
            if rounds < rounds_to_wait:
                rounds += 1
                await asyncio.sleep(0)
                continue
            batch = waiting[:]
            waiting.clear()
            for each, answer in pairs(batch, _run_calls(batch)):
                not_run[each[0]] -= 1
                each.append(answer)
        is_ok, value = request[2]
        if not is_ok:
            raise RuntimeError(value)
        return value

    def tool(name, keys):
        in_order = [*keys.values()]
        not_run[name] = 0

        def call(*values, **named):
            arguments = {key: value for key, value in pairs(in_order, values)}
            for key, value in named.items():
                arguments[keys.get(key, key)] = value
            if length(arguments) != length(values) + length(named):
                raise TypeError(f"{name} got too many arguments, or one of them twice")
            text = json.dumps(arguments, default=plain, ensure_ascii=False)
            not_run[name] += 1
            return send([name, text])

        return call

    def finish(value):
        text = json.dumps(value, default=plain_or_text, ensure_ascii=False)
        return text, [name for name, count in not_run.items() if count]

    def next_item(items, *default):
        # Here a generator expression is a list.
        if not is_a(items, a_list):
            return builtin_next(items, *default)
        if items:
            return items.pop(0)
        if default:
            return default[0]
        raise StopIteration

    return tool, finish, next_item

_tool, _finish, next = _set_up()
"""
