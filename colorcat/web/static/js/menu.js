// Buttons that drop a panel. Each is a <details class="menu">.

const openMenus = () => document.querySelectorAll(".menu[open]");

export const isMenuOpen = () => openMenus().length > 0;

export function watchMenus() {
  const closeOthers = ({ target }) =>
    openMenus().forEach((menu) => (menu.open = menu.contains(target)));
  addEventListener("pointerdown", closeOthers);
  addEventListener("focusin", closeOthers);
  addEventListener("keydown", ({ key }) => key === "Escape" && openMenus().forEach(closeMenu));
}

export function closeMenu(menu) {
  menu.open = false;
  menu.firstElementChild.focus();
}
