"""Generated tables of several trades, with planted frauds, and clean tables of the usual shapes.

A trade gives a frame with a column `planted`: the kind of fraud, or "" for an honest row. Of a row that was
entered twice, only the copy is planted.
"""

import numpy as np
import pandas as pd

EACH = 5  # frauds of a kind


def zipf(random, count, rows):
    shares = 1 / np.arange(2, count + 2)
    return random.choice(count, rows, p=shares / shares.sum())


def named(pattern, numbers):
    return np.array([pattern.format(number) for number in range(numbers.max() + 1)], object)[numbers]


def moments(random, hours, days=5):
    """At those hours, on the first `days` days of some 26 weeks."""
    dates = 7 * random.integers(26, size=len(hours)) + random.integers(days, size=len(hours))
    return pd.Timestamp("2024-01-01") + pd.to_timedelta((dates * 86400 + hours % 24 * 3600).astype(int), "s")


class Planter:
    def __init__(self, frame, random, each=EACH):
        self.frame, self.random, self.each = frame.assign(planted=""), random, each

    def pick(self, kind, among=True):
        honest = np.flatnonzero(among & (self.frame["planted"] == ""))
        rows = self.random.choice(honest, self.each, replace=False)
        self.frame.loc[rows, "planted"] = kind
        return rows

    def move(self, rows, column, hours):
        offsets = pd.to_timedelta(self.random.integers(*np.multiply(hours, 3600), len(rows)), "s")
        self.frame.loc[rows, column] = self.frame[column][rows].dt.normalize() + offsets

    def repeat(self, column, seconds):
        """Enters rows again, up to that much later."""
        copies = self.frame[self.frame["planted"] == ""].sample(self.each, random_state=self.random)
        later = pd.to_timedelta(self.random.integers(seconds + 1, size=self.each), "s")
        copies = copies.assign(planted="duplicate", **{column: copies[column] + later})
        return pd.concat([self.frame, copies]).sort_values(column, ignore_index=True)


def payments(rows=10_000, seed=0):
    """Six departments, each with its own vendors. One row in 400 is planted, however many there are."""
    random = np.random.default_rng(seed)
    department = random.integers(6, size=rows)
    frame = pd.DataFrame(
        {
            "department": named("department {}", department),
            "vendor": named("vendor {}", 20 * department + zipf(random, 20, rows)),
            "amount": random.lognormal(5.5 + department, 0.5 + 0.05 * department).round(2),
            "paid_at": moments(random, random.uniform(9, 18, rows)),
            "method": random.choice(["transfer", "card", "cheque"], rows, p=[0.7, 0.2, 0.1]),
            "invoice": np.char.add(f"INV{seed}-", random.permutation(rows).astype(str)),
        }
    )
    planter = Planter(frame, random, rows // 2000)
    frame, each = planter.frame, planter.each
    frame.loc[planter.pick("quantity", department == 0), "amount"] = random.uniform(9e3, 2e4, each).round(2)
    frame.loc[planter.pick("rare_value"), "vendor"] = [f"shell {seed}-{number}" for number in range(each)]
    frame.loc[planter.pick("rare_pairing", department == 1), "vendor"] = named(
        "vendor {}", random.integers(40, 120, each)
    )
    planter.move(planter.pick("odd_time"), "paid_at", (2, 4))
    return planter.repeat("paid_at", 0)


def expenses(rows=8000, seed=0):
    """Claims, whose size goes by category and grade. The support team works nights and weekends."""
    random = np.random.default_rng(seed)
    person, category = random.integers(120, size=rows), zipf(random, 6, rows)
    team, is_senior = person % 5, person % 7 == 0
    category[(category == 4) & (team != 1)] = 0  # only sales entertains clients
    typical = np.array([25, 40, 180, 600, 300, 15])[category] * np.where(is_senior, 3, 1)
    hours = np.where(team == 4, random.uniform(21, 30, rows), random.normal(13.5, 2, rows).clip(8, 19.5))
    frame = pd.DataFrame(
        {
            "Employee": named("E{:03}", person),
            "Team": np.array(["Finance", "Sales", "Legal", "Engineering", "Support"])[team],
            "Grade": np.where(is_senior, "senior", "staff"),
            "Category": np.array(["meals", "taxi", "hotel", "flight", "clients", "parking"])[category],
            "Claimed": (typical * random.lognormal(0, 0.45, rows)).round(2),
            "Submitted": moments(random, hours, np.where(team == 4, 7, 5)),
        }
    )
    planter = Planter(frame, random)
    frame = planter.frame
    frame.loc[planter.pick("quantity", (category == 0) & ~is_senior), "Claimed"] = random.uniform(
        300, 900, EACH
    ).round(2)
    stray = planter.pick("rare_pairing", (team != 1) & (category == 2))
    frame.loc[stray, "Category"] = "clients"
    planter.move(planter.pick("odd_time", team < 4), "Submitted", (1, 4))
    weekend = planter.pick("odd_time", team < 4)
    frame.loc[weekend, "Submitted"] += pd.to_timedelta(6 - frame["Submitted"][weekend].dt.day_of_week, "D")
    frame = planter.repeat("Submitted", 900)
    return frame.assign(Submitted=frame["Submitted"].dt.strftime("%d/%m/%Y %I:%M %p"))


def logins(rows=15_000, seed=0):
    """Users have a country and two devices. Operators work nights; backups move far more data than people."""
    random = np.random.default_rng(seed)
    user = random.integers(150, size=rows)
    role = np.digitize(user, [80, 120, 140])
    hours = np.choose(
        role, [random.uniform(low, high, rows) for low, high in ((8, 18), (10, 20), (22, 31), (0, 24))]
    )
    countries = np.array(["DE", "US", "IN", "BR"])
    frame = pd.DataFrame(
        {
            "user": named("user{}", user),
            "role": np.array(["clerk", "developer", "operator", "backup"])[role],
            "country": countries[user % 4],
            "device": named("device-{}", 2 * user + (random.random(rows) < 0.35)),
            "bytes_out": (np.array([2e4, 3e5, 1e5, 5e8])[role] * random.lognormal(0, 0.9, rows)).astype(int),
            "failed_attempts": random.poisson(0.2, rows),
            "ts": moments(random, hours, 7),
        }
    )
    planter = Planter(frame, random)
    frame = planter.frame
    frame.loc[planter.pick("quantity", role == 0), "bytes_out"] = random.integers(2e7, 4e8, EACH)
    frame.loc[planter.pick("quantity"), "failed_attempts"] = random.integers(12, 40, EACH)
    abroad = planter.pick("rare_pairing")
    frame.loc[abroad, "country"] = countries[(user[abroad] + 1) % 4]
    frame.loc[planter.pick("rare_value"), "country"] = ["KP", "AQ", "TV", "KP", "NR"]
    planter.move(planter.pick("odd_time", role == 0), "ts", (0, 5))
    return frame.assign(ts=(frame["ts"] - pd.Timestamp(0)) // pd.Timedelta(1, "ms"))


def sensors(rows=12_000, seed=0):
    """Machines with levels of their own, whose current follows their load. One line runs only at night."""
    random = np.random.default_rng(seed)
    machine, load = random.integers(24, size=rows), random.normal(0, 1, rows)
    line, level = machine % 3, random.uniform(0, 1, (3, 24))[:, machine]
    frame = pd.DataFrame(
        {
            "设备": named("M{:02}", machine),
            "产线": np.array(["白班线", "夜班线", "连续线"])[line],
            "温度": (-20 + 110 * level[0] + random.normal(0, 0.5 + 2 * level[1])).round(1),
            "负载": (60 + 8 * load).round(1),
            "电流": ((5 + 40 * level[2]) * (1 + 0.1 * load + random.normal(0, 0.01, rows))).round(2),
            "振动": (0.002 * (1 + 9 * level[1]) * random.gamma(4, 0.25, rows)).round(5),
            "采集时间": moments(
                random, random.uniform(np.array([7, 20, 0])[line], np.array([19, 30, 24])[line]), 7
            ),
        }
    )
    planter = Planter(frame, random)
    frame = planter.frame
    frame.loc[planter.pick("quantity", level[0] < 0.5), "温度"] += 25
    frame.loc[planter.pick("quantity", level[1] < 0.3), "振动"] = random.uniform(0.05, 0.07, EACH).round(5)
    idle = planter.pick("quantity", (load > 1) & (load < 2))
    frame.loc[idle, "负载"] = 120 - frame["负载"][idle]  # each reading is usual alone
    planter.move(planter.pick("odd_time", line == 1), "采集时间", (11, 15))
    frame = planter.repeat("采集时间", 5)
    return frame.assign(采集时间=frame["采集时间"].dt.strftime("%Y年%m月%d日 %H:%M:%S"))


def dispensing(rows=9000, seed=0):
    """A hospital pharmacy. It was written after the method was settled, and nothing was tuned on it."""
    random = np.random.default_rng(seed)
    nurse = zipf(random, 60, rows)
    ward = nurse % 4
    drug = np.where(
        random.random(rows) < 0.6, zipf(random, 10, rows), 10 + 5 * ward + random.integers(5, size=rows)
    )
    usual, price = random.integers(1, 30, 30)[drug], random.lognormal(1, 1.5, 30)[drug]
    packs = 1 + random.poisson(usual)
    hours = np.where(ward == 0, random.uniform(0, 24, rows), random.triangular(7, 10, 20, rows))
    frame = pd.DataFrame(
        {
            "ward": np.array(["emergency", "surgery", "oncology", "maternity"])[ward],
            "staff_id": 4000 + nurse,
            "drug": named("drug {}", drug),
            "packs": packs,
            "cost": (packs * price * random.uniform(0.95, 1.05, rows)).round(2),
            "copay": random.gamma(2, 6, rows).round(2) * (random.random(rows) < 0.3),
            "prescription": named("RX-{:06}", random.permutation(rows)),
            "dispensed": moments(random, hours, 7),
        }
    )
    planter = Planter(frame, random)
    frame = planter.frame
    frame.loc[planter.pick("quantity", usual < 12), ["packs", "cost"]] *= 8
    frame.loc[planter.pick("quantity", usual >= 12), "cost"] *= 10  # a slipped decimal point
    frame.loc[planter.pick("rare_pairing", (ward == 3) & (drug < 10)), "drug"] = named(
        "drug {}", np.arange(20, 25)
    )
    planter.move(planter.pick("odd_time", ward > 0), "dispensed", (0, 4))
    frame = planter.repeat("dispensed", 20 * 86400)
    return frame.assign(dispensed=frame["dispensed"].dt.strftime("%Y-%m-%dT%H:%M:%S+02:00"))


TRADES = {trade.__name__: trade for trade in (payments, expenses, logins, sensors, dispensing)}
SHAPES = {
    "log-normal": lambda random, scale: (scale * random.lognormal(4, 1, len(scale))).round(2),
    "narrow log-normal": lambda random, scale: (scale * random.lognormal(4, 0.3, len(scale))).round(2),
    "Pareto 1.2": lambda random, scale: (10 * scale * (1 + random.pareto(1.2, len(scale)))).round(2),
    "Pareto 3": lambda random, scale: (10 * scale * (1 + random.pareto(3, len(scale)))).round(2),
    "Lomax": lambda random, scale: (100 * scale * random.pareto(2, len(scale))).round(2),
    "Poisson 3": lambda random, scale: random.poisson(3 * scale),
    "Poisson 0.1": lambda random, scale: random.poisson(0.1 * scale),
    "negative binomial": lambda random, scale: random.negative_binomial(1, 1 / (1 + 4 * scale)),
    "zero-inflated amount": lambda random, scale: (
        SHAPES["log-normal"](random, scale) * (random.random(len(scale)) < 0.2)
    ),
    "zero-inflated gamma": lambda random, scale: (
        random.gamma(5, scale).round(2) * (random.random(len(scale)) < 0.9)
    ),
    "zero-inflated count": lambda random, scale: (
        random.poisson(4 * scale) * (random.random(len(scale)) < 0.4)
    ),
}


def orders(rows=5000, seed=0):
    """A clean table whose skewed columns depend on each other."""
    random = np.random.default_rng(seed)
    units, price = 1 + random.poisson(2, rows), random.lognormal(3, 1, rows).round(2)
    discount = (0.1 * units * price).round(2) * (random.random(rows) < 0.2)
    total = (units * price - discount).round(2) * np.where(random.random(rows) < 0.03, -1, 1)  # refunds
    return pd.DataFrame({"units": units, "price": price, "discount": discount, "total": total})


def clean_table(shape, columns=1, grouped=False, rows=5000, seed=0):
    random = np.random.default_rng(seed)
    group = zipf(random, 8, rows) if grouped else np.zeros(rows, int)
    frame = pd.DataFrame({f"x{place}": SHAPES[shape](random, 1.7**group) for place in range(columns)})
    return frame.assign(group=named("group {}", group)) if grouped else frame
