"""A rename script and the tests of the shop, for the scenes that use `writegate run`."""

import json
from pathlib import Path

from proxy.queue.state import Gate

CHECK = "python3 -B -m tests"
FILES = {
    "codemod.sh": f"""\
#!/bin/sh
# Say "shipping" wherever the shop says "postage".
mv shop/postage.py shop/shipping.py
for file in $(grep -rl postage shop tests); do
    sed s/postage/shipping/g "$file" > "$file.new" && mv "$file.new" "$file"
done
{CHECK}
""",
    "shop/postage.py": '''\
"""What it costs to send a cart."""

from decimal import Decimal

from shop.settings import FREE_SHIPPING_FROM

FLAT_RATE = Decimal("4.95")


def postage(amount: Decimal) -> Decimal:
    return Decimal(0) if amount >= FREE_SHIPPING_FROM else FLAT_RATE
''',
    "shop/checkout.py": '''\
"""The last page of the shop."""

from decimal import Decimal

from shop.billing import total
from shop.cart import Cart
from shop.postage import postage


def to_pay(cart: Cart) -> Decimal:
    amount = total(cart)
    return amount + postage(amount)
''',
    "tests/test_checkout.py": """\
from decimal import Decimal

from shop.billing import total
from shop.cart import Cart, Item
from shop.checkout import to_pay


def test_a_small_order_pays_postage():
    cart = Cart("Tea Room", [Item("Cup", Decimal("6.00"))])
    assert to_pay(cart) == total(cart) + Decimal("4.95")


def test_a_large_order_does_not():
    cart = Cart("Tea Room", [Item("Samovar", Decimal("90.00"))])
    assert to_pay(cart) == total(cart)
""",
    "tests/__main__.py": """\
import runpy
from pathlib import Path

failed = 0
for path in sorted(Path("tests").glob("test_*.py")):
    try:
        for name, test in runpy.run_path(str(path)).items():
            if name.startswith("test_"):
                test()
                print(f"ok    {path}: {name}")
    except Exception as error:
        failed += 1
        print(f"FAIL  {path}: {type(error).__name__}", str(error).partition(" (")[0])
raise SystemExit(failed)
""",
}


def add_files(gate: Gate, shop: Path) -> None:
    """Add the script and the files it works on to the project, and configure the check command."""
    for name, text in FILES.items():
        (shop / name).parent.mkdir(exist_ok=True)
        (shop / name).write_bytes(text.encode())
    (shop / "codemod.sh").chmod(0o755)
    with open(gate.config.path, "a", encoding="utf-8") as config:
        config.write(f'[project.{json.dumps(str(shop), ensure_ascii=False)}]\ncheck = "{CHECK}"\n')
